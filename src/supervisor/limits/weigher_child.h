/* The supervisor's side of the weigher, which enforces --disk. */
#pragma once

#include "supervisor/job.h"
#include "weigher/weigher.h"

struct weigher_child {
    int pid; /* or 0 */
    struct channel channel;
    uint64_t cap;
    bool is_over; /* the cap was passed, or can no longer be watched */
};

/* Fills in the task's socket to the supervisor. Its first message says that it is ready. */
bool weigher_child_start(struct weigher_child *weigher, struct weigher_task *task,
                         struct error *err);
/* Asks for the last word on each job that waits for it. */
void weigher_child_watch(struct weigher_child *weigher, struct job *jobs, struct loop *loop);
void weigher_child_step(struct weigher_child *weigher, struct job *jobs, const struct loop *loop);
/* Allocates nothing. */
void weigher_child_end(struct weigher_child *weigher);
