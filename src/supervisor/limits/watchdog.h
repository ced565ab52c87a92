/* Samples a sandbox, keeps its jobs' usage up to date, and ends those that pass a limit. */
#pragma once

#include "supervisor/job.h"
#include "supervisor/limits/cgroup.h"
#include "supervisor/limits/usage.h"

struct watchdog {
    struct usage usage;
    struct cgroups *cgroups;
    bool shared;
    uint64_t memory;     /* the cap, whoever enforces it */
    bool guards_memory;  /* by sampling */
    uint64_t procs;      /* UNLIMITED if the kernel enforces it */
    uint64_t cpu_before; /* what the cgroup had used before the job */
    uint64_t next_at;
    bool files_too_large; /* no kill can bring the sandbox under its cap */
};

/* The fields before `cpu_before` are the caller's to fill, but for the meter. */
void watchdog_start(struct watchdog *watchdog, struct fd_list *usage_fds);
/* A job has started, and may need closer watching than the rest. */
void watchdog_notice(struct watchdog *watchdog);
void watchdog_watch(const struct watchdog *watchdog, struct loop *loop);
void watchdog_step(struct watchdog *watchdog, struct job *jobs, const struct loop *loop);
/* A job's first process has ended, and a limit passed since the last sample may be why. */
void watchdog_last_look(struct watchdog *watchdog, struct job *jobs, const struct job *ended);
void watchdog_free(struct watchdog *watchdog);
