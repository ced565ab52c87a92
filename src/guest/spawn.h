/* Starts a job's first process. */
#ifndef GUEST_SPAWN_H
#define GUEST_SPAWN_H

#include "wire/guest.h"

struct spawned {
    int pid;
    int errors;         /* a pipe that says why, if the process ends without running the command */
    struct frame shown; /* the two ends of its terminal, for the supervisor */
};

/* `stdio` has the descriptors of GUEST_RUN. */
bool spawn(const struct setup *setup, const struct launch *launch, struct frame *stdio,
           struct spawned *spawned, struct error *err);

#endif
