/* The supervisor's side of the mounter: starting it, and noticing when it fails or hangs. */
#pragma once

#include "base/error.h"
#include "mounter/mounter.h"
#include "proto/channel.h"
#include "proto/mounter.h"

struct mounter_child {
    int pid; /* or 0 */
    struct channel channel;
    enum mounter_type state; /* its last message */
    struct error why;        /* the text of a failure */
    unsigned silent_checks;  /* in a row */
    uint64_t check_at;
};

/* Fills in the task's socket to the supervisor. */
bool mounter_child_start(struct mounter_child *mounter, struct mounter_task *task,
                         struct error *err);
/* Takes what it has sent. False if it has failed or died, and then `state` and `why` tell how. */
bool mounter_child_is_well(struct mounter_child *mounter);
void mounter_child_watch(struct mounter_child *mounter, struct loop *loop);
/* As mounter_child_is_well, and also false if it has been silent for too long. */
bool mounter_child_step(struct mounter_child *mounter, const struct loop *loop);
/* Allocates nothing. */
void mounter_child_end(struct mounter_child *mounter);
