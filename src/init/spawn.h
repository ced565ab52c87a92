/* Starts a job's first process. */
#pragma once

#include "proto/init.h"

struct spawn_options {
    bool shared;
    bool alone;    /* no other job has a process */
    int oom_score; /* the init's oom_score_adj, or -1 without a memory cap */
};

struct spawned {
    int pid;
    int errors; /* a pipe that says why, if the process ends without running the command */
    struct fd_list shown; /* the two ends of its terminal, for the supervisor */
};

/* `stdio` has the descriptors of INIT_RUN. */
bool spawn(const struct spawn_options *options, const struct command *command,
           struct fd_list *stdio, struct spawned *spawned, struct error *err);
