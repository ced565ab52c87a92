/* The sandbox's processes and what they use, read from outside through its /proc. */
#pragma once

#include "base/base.h"

#define ANY_JOB UINT64_MAX

/* What pss.c finds in a process, in bytes. */
struct pages {
    uint64_t pss;    /* a page that N processes map counts 1/N for each */
    uint64_t own;    /* what is certainly counted in no other process */
    uint64_t common; /* the rest of its anonymous pages, in full */
    uint64_t lazy;   /* given back with MADV_FREE: still resident, but in none of the above */
};

/* What usage.c keeps about a process from scan to scan. */
struct tally {
    struct pages pages; /* at its last count */
    uint64_t doubt;     /* what it may have gained since */
    bool counted;       /* the count under way need not wait for it */
    bool late;          /* it began after that count did */
};

struct process {
    int pid, parent;
    int host_pid;       /* 0 until it is asked for */
    int proc;           /* the sandbox's /proc */
    char dir[32];       /* in it: its own, or a live thread's if the first one has exited */
    char name[16];      /* of its own choosing */
    uint64_t job;       /* 0 unless the sandbox is named */
    uint64_t stat_hash; /* changes if it has faulted, or has gained or lost a page */
    uint64_t born, faults, threads, cpu_us;
    uint64_t anonymous, shared; /* resident or swapped, and perhaps counted in a relative too */
    bool forked;                /* it has not exec'd, so it may share its parent's pages */
    struct tally tally;
};

struct procscan {
    int proc;
    bool by_job, knows_host_pids;
    struct process *items;
    size_t count;
};

/* By how much `amount` exceeds `base`, or 0. */
static inline uint64_t excess(uint64_t amount, uint64_t base)
{
    return amount - MIN(amount, base);
}

/*
 * Gives `procscan` new items. `last` is a copy of it, whose items the caller then frees. Unless
 * `fresh`, a process whose stat has not changed keeps its figures. On failure nothing changes.
 */
bool procscan_scan(struct procscan *procscan, const struct procscan *last, bool fresh);
/* Whether errno says that the process has ended, and not that we could not look. */
bool procscan_is_gone(void);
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
