/*
 * One round of poll. Each module says in its `watch` function what it waits for, loop_wait
 * sleeps, and each module's `step` function then asks what is ready. Nothing is registered across
 * rounds, so nothing can dangle. Readiness is only a hint: all I/O is non-blocking.
 */
#pragma once

#include "base/clock.h"

#include <poll.h>

#define AUTO_LOOP AUTO(loop_free)

struct loop {
    struct pollfd *entries;
    size_t count, room;
    short *ready; /* by descriptor */
    size_t ready_count;
    uint64_t deadline;
    uint64_t now; /* when the last wait ended */
};

struct loop loop_new(void);
/* A negative descriptor is ignored. */
void loop_watch(struct loop *loop, int fd, short events);
void loop_wake_at(struct loop *loop, uint64_t instant);
void loop_wait(struct loop *loop);
/* Whether one of these events, an error or a hang-up came. */
bool loop_ready(const struct loop *loop, int fd, short events);
void loop_free(struct loop *loop);
