/* Starts a job's first process. */
#ifndef GUEST_SPAWN_H
#define GUEST_SPAWN_H

#include "wire/guest.h"

struct circumstances {
    bool shared;
    bool alone;    /* no other job has a process */
    int oom_score; /* the init's oom_score_adj, or -1 without a memory cap */
};

struct spawned {
    int pid;
    int errors;         /* a pipe that says why, if the process ends without running the command */
    struct frame shown; /* the two ends of its terminal, for the supervisor */
};

/* `stdio` has the descriptors of GUEST_RUN. */
bool spawn(const struct circumstances *circumstances, const struct launch *launch,
           struct frame *stdio, struct spawned *spawned, struct error *err);

#endif
