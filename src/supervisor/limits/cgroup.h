/*
 * Control groups for one sandbox, where the caller may make them. Under version 1 they are children
 * of the caller's groups. Under version 2 only the root can both hold processes and limit children,
 * so the group is a child of a delegated unit's (delegation.h), or a sibling of the caller's where
 * that is allowed, and otherwise there is none.
 * Each is a lockdir, so a later run can sweep it.
 */
#pragma once

#include "base/error.h"
#include "base/lockdir.h"

enum controller { CONTROL_MEMORY, CONTROL_PIDS, CONTROL_CPU, CONTROLLERS };

struct cgroup_limits {
    uint64_t memory, pids; /* or UNLIMITED */
    bool cpu;
    bool is_asked;       /* by an option, and not only a default */
    bool may_be_sibling; /* of the caller's own group, where that cannot have children */
};

struct cgroup {
    int parent;
    struct lockdir dir;
};

struct cgroups {
    bool unified, in_unit;
    struct cgroup groups[CONTROLLERS]; /* version 2 uses only the first */
    bool has[CONTROLLERS];
    uint64_t memory;
    int alarm; /* becomes ready when memory may have run out */
    uint64_t shortages;
    int failure;          /* the errno of a read that failed, until the watchdog clears it */
    struct error why_not; /* there is no memory controller */
};

void cgroups_init(struct cgroups *cgroups);
/* Sets as many of the limits as it can. `has` says which. */
void cgroups_create(struct cgroups *cgroups, const struct cgroup_limits *limits);
/* Moves this process, which has one thread, into the groups. */
bool cgroups_join(const struct cgroups *cgroups);
/* As fork, with the child born in them. It is quicker than joining, but only version 2 can. */
int cgroups_fork_into(const struct cgroups *cgroups);
short cgroups_alarm_events(const struct cgroups *cgroups);
/* Whether the kernel has hit the memory limit since the last call. */
bool cgroups_out_of_memory(struct cgroups *cgroups);
/* 0 without that controller. */
uint64_t cgroups_cpu_us(struct cgroups *cgroups);
/* Allocates nothing. */
void cgroups_remove(struct cgroups *cgroups);
/* Removes the groups that killed runs left where this one would make its own. */
void cgroups_sweep(void);
