/*
 * Samples a sandbox, keeps its jobs' usage up to date, and ends those that pass a limit.
 *
 * Where a cgroup caps memory, the kernel raises an alarm and the watchdog only picks the job to
 * kill. Otherwise it takes a cheap reading, has the pages counted if the cap may have been passed,
 * and kills only if two measures agree. Then it sleeps for as long as no limit could be reached.
 * If it cannot measure what a limit needs, it ends the job.
 */
#pragma once

#include "supervisor/job.h"
#include "supervisor/limits/cgroup.h"
#include "supervisor/limits/usage.h"

struct watchdog {
    struct usage usage;
    struct cgroups *cgroups;
    bool named;
    uint64_t memory;     /* the cap, whoever enforces it */
    bool guards_memory;  /* by sampling */
    uint64_t procs;      /* UNLIMITED if the kernel enforces it */
    uint64_t cpu_before; /* what the cgroup had used before the job */
    uint64_t next_at;
    uint64_t blind_since; /* when samples began to fail, or 0 */
    bool confirming;      /* the count under way follows one that was over the cap */
    bool files_too_large; /* no kill can bring the sandbox under its cap */
};

/* The caller has set the fields from `cgroups` to `procs`. */
void watchdog_start(struct watchdog *watchdog, struct fd_list *usage_fds);
/* A job has started, and may need closer watching than the rest. */
void watchdog_notice(struct watchdog *watchdog);
void watchdog_watch(const struct watchdog *watchdog, struct loop *loop);
void watchdog_step(struct watchdog *watchdog, struct job *jobs, const struct loop *loop);
/* A job's first or last process has ended, and a limit passed since the last sample may be why. */
void watchdog_last_look(struct watchdog *watchdog, struct job *jobs, struct job *ended);
void watchdog_free(struct watchdog *watchdog);
