/* Where in the hierarchy a sandbox's control groups may go. */
#pragma once

#include "supervisor/limits/cgroup.h"

struct cgroup_places {
    bool unified;
    char memberships[4096]; /* as in /proc/self/cgroup */
};

void cgroup_find_places(struct cgroup_places *places);
/* These return a directory, or -1: the caller's own group, and the one above it. */
int cgroup_open_own(const struct cgroup_places *places, enum controller controller);
int cgroup_open_above(const struct cgroup_places *places);
/* For version 2. A sibling must carry on the caller's limit on processes, `inherited_pids`. */
int cgroup_choose_parent(const struct cgroup_places *places, const bool wanted[CONTROLLERS],
                         const struct cgroup_limits *limits, uint64_t *inherited_pids,
                         struct error *why_not);
