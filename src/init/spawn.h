/* Starts a job's first process. */
#pragma once

#include "proto/init.h"

struct spawn_options {
    const struct setup *setup;
    bool alone;    /* no other job has a process */
    int oom_score; /* the init's oom_score_adj, or -1 without a memory cap */
};

struct spawned {
    int pid;
    int errors; /* a pipe that says why, if the process ends without running the command */
};

/* `stdio` has the descriptors of INIT_RUN. `terminal` gets both ends of the job's, if it has one.
 */
bool spawn(const struct spawn_options *options, const struct command *command,
           struct fd_list *stdio, struct fd_list *terminal, struct spawned *spawned,
           struct error *err);
