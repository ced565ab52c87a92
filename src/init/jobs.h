/*
 * The init's jobs: their processes, and what became of them.
 *
 * In a named sandbox each process carries its job's id as the soft limit on file locks, which
 * Linux ignores. The limit passes through fork, exec and setsid, seccomp keeps it from being
 * changed, and the supervisor can read it in /proc.
 */
#pragma once

#include "proto/init.h"

#include <bsd/sys/queue.h>
#include <sys/resource.h>

#define JOB_ID_LIMIT RLIMIT_LOCKS

struct jobs {
    const struct setup *setup;
    struct channel *supervisor;
    int proc, oom_score;
    LIST_HEAD(init_job_list, init_job) list;
    bool has_started; /* any job */
};

bool jobs_init(struct jobs *jobs, const struct setup *setup, struct channel *supervisor,
               struct error *err);
void jobs_start(struct jobs *jobs, uint64_t id, const struct command *command,
                struct fd_list *stdio);
void jobs_signal(struct jobs *jobs, uint64_t id, int signal);
/* Reaps a bounded number, so that a fork bomb cannot keep orders waiting. True if more may wait. */
bool jobs_reap(struct jobs *jobs);
/* Tells what has changed, unless the supervisor is behind; then a later report says it all. */
void jobs_report(struct jobs *jobs);
/* Whether this sandbox was for one job, and all of that is reported. */
bool jobs_is_finished(const struct jobs *jobs);
