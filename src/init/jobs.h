/* The init's jobs: their processes, and what became of them. */
#pragma once

#include "proto/init.h"

struct init_job;

struct jobs {
    const struct setup *setup;
    int proc, oom_score;
    struct init_job *first;
    bool has_started; /* any job */
};

bool jobs_init(struct jobs *jobs, const struct setup *setup, struct error *err);
void jobs_start(struct jobs *jobs, uint64_t id, const struct command *command,
                struct fd_list *stdio, struct channel *channel);
void jobs_signal(struct jobs *jobs, uint64_t id, int signal);
/* Reaps a bounded number, so that a fork bomb cannot keep orders waiting. True if more may wait. */
bool jobs_reap(struct jobs *jobs);
/* Tells what has changed, unless the supervisor is behind; then a later report says it all. */
void jobs_report(struct jobs *jobs, struct channel *channel);
/* Whether this sandbox was for one job, and all of that is reported. */
bool jobs_is_finished(const struct jobs *jobs);
