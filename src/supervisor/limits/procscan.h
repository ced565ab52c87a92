/* The sandbox's processes and what they use, read from outside through its /proc. */
#pragma once

#include "base/base.h"

struct process {
    int pid, parent;
    int host_pid;       /* 0 until it is asked for */
    int proc;           /* the sandbox's /proc */
    char dir[32];       /* in it: its own, or a live thread's if the first one has exited */
    uint64_t job;       /* 0 unless the sandbox is named */
    uint64_t stat_hash; /* changes if it has faulted, or has gained or lost a page */
    uint64_t threads, cpu_us;
    uint64_t anonymous, shared; /* resident or swapped, and perhaps counted in a relative too */
    bool forked;                /* it has not exec'd, so it may share its parent's pages */
    uint64_t memory;            /* what is certainly its own, or its PSS after usage_refine */
};

struct procscan {
    int proc;
    bool by_job, knows_host_pids;
    struct process *items;
    size_t count;
};

/* Scans again. Unless `fresh`, a process whose stat has not changed keeps its last figures. */
void procscan_update(struct procscan *procscan, bool fresh);
/* NULL if it was not seen. */
struct process *procscan_find(const struct procscan *procscan, int pid);
/* Slow: it looks at every process on the machine. */
void procscan_learn_host_pids(struct procscan *procscan);
/* Reads a small file of a process. On failure the text is empty. */
bool procscan_read(const struct process *process, const char *name, char *text, size_t size);
int procscan_open(const struct process *process, const char *name, int flags);
/* Kills the processes last seen in a job, without waiting for the init to do it. */
void procscan_kill(const struct procscan *procscan, uint64_t job);
void procscan_free(struct procscan *procscan);
