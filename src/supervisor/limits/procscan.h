/* The sandbox's processes and what they use, read from outside through its /proc. */
#pragma once

#include "base/base.h"

struct process {
    int pid, parent;
    int host_pid;       /* 0 until it is asked for */
    char dir[32];       /* in /proc: its own, or a live thread's if the first one has exited */
    uint64_t job;       /* 0 unless the sandbox is shared */
    uint64_t stat_hash; /* changes if it has faulted, or has gained or lost a page */
    uint64_t threads, cpu_us;
    uint64_t anonymous, shared; /* resident or swapped, and perhaps counted in a relative too */
    bool forked;                /* it has not exec'd, so it may share its parent's pages */
    uint64_t memory;            /* what is certainly its own */
};

struct procscan {
    int proc;
    bool by_job, knows_host_pids;
    struct process *items;
    size_t count;
};

/* Unless it must be `fresh`, it reads less of a process that has been still since the last. */
void procscan_update(struct procscan *procscan, bool fresh);
/* NULL if it was not seen. */
struct process *procscan_find(const struct procscan *procscan, int pid);
/* Slow: it looks at every process on the machine. */
void procscan_learn_host_pids(struct procscan *procscan);
/* Reads a small file of a process. */
bool procscan_read(const struct procscan *procscan, const struct process *process, const char *name,
                   char *text, size_t size);
int procscan_open(const struct procscan *procscan, const struct process *process, const char *name,
                  int flags);
/* Kills the processes last seen in a job, without waiting for the init to do it. */
void procscan_kill(const struct procscan *procscan, uint64_t job);
void procscan_free(struct procscan *procscan);
