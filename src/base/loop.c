#include "base/loop.h"

#include "base/alloc.h"

#include <time.h>

/* Deadlines count time in suspend and poll's timeout does not, so a long wait is cut in parts. */
#define LONGEST_WAIT_US UINT64_C(5000000)

struct loop loop_new(void)
{
    return (struct loop){.deadline = NEVER, .now = clock_now()};
}

void loop_watch(struct loop *loop, int fd, short events)
{
    if (fd < 0)
        return;
    if (loop->count == loop->room) {
        loop->room = 2 * loop->room + 16;
        loop->entries = xreallocarray(loop->entries, loop->room, sizeof(*loop->entries));
    }
    if ((size_t)fd >= loop->ready_count) {
        loop->ready_count = 2 * (size_t)fd + 32;
        free(loop->ready);
        loop->ready = xcalloc(loop->ready_count, sizeof(*loop->ready));
    }
    loop->entries[loop->count++] = (struct pollfd){.fd = fd, .events = events};
}

void loop_wake_at(struct loop *loop, uint64_t instant)
{
    loop->deadline = MIN(loop->deadline, instant);
}

void loop_wait(struct loop *loop)
{
    uint64_t now = clock_now();
    uint64_t us = loop->deadline > now ? MIN(loop->deadline - now, LONGEST_WAIT_US) : 0;
    struct timespec wait = {.tv_sec = (time_t)(us / 1000000),
                            .tv_nsec = (long)(us % 1000000) * 1000};

    if (ppoll(loop->entries, loop->count, loop->deadline == NEVER ? NULL : &wait, NULL) < 0 &&
        errno != EINTR)
        out_of_memory();
    if (loop->ready)
        memset(loop->ready, 0, loop->ready_count * sizeof(*loop->ready));
    for (size_t i = 0; loop->ready && i < loop->count; i++) {
        short *ready = &loop->ready[loop->entries[i].fd];

        *ready = (short)(*ready | loop->entries[i].revents);
    }
    loop->count = 0;
    loop->deadline = NEVER;
    loop->now = clock_now();
}

bool loop_ready(const struct loop *loop, int fd, short events)
{
    return fd >= 0 && (size_t)fd < loop->ready_count &&
           (loop->ready[fd] & (events | POLLERR | POLLHUP | POLLNVAL));
}

void loop_free(struct loop *loop)
{
    free_pointer(&loop->entries);
    free_pointer(&loop->ready);
}
