/*
 * Messages over a non-blocking stream socket. A frame is a header, a body and any descriptors.
 * What the socket cannot take yet waits in a queue, so that sending never blocks.
 */
#pragma once

#include "base/fd.h"
#include "base/loop.h"

#include <bsd/sys/queue.h>

/* Enough for any arguments and environment that exec would take. */
#define CHANNEL_LARGEST (8 * MIB)

struct frame {
    unsigned type;
    struct span body; /* lasts until the channel reads again */
    struct fd_list fds;
};

struct channel {
    int fd;
    struct buf in;
    size_t in_at;             /* where the next frame starts in `in` */
    int fds[2 * FD_PASS_MAX]; /* received, and not yet claimed by a frame */
    size_t fd_count;
    STAILQ_HEAD(packets, packet) queue;
    size_t backlog; /* bytes not yet sent */
    bool reading;
    bool ended; /* nothing more will be read: the peer left, or broke the framing */
    int cause;  /* an errno, if that was why */
};

/* Takes over a non-blocking socket, or -1. */
void channel_init(struct channel *channel, int fd);
/* Makes a connected pair. The far end is for another process. */
bool channel_pair(struct channel *channel, int *far);
/* Takes over the descriptors in `fds`, which may be NULL. What the peer cannot get is dropped. */
void channel_send(struct channel *channel, unsigned type, struct span body, struct fd_list *fds);

/* Pass `reading` only after channel_next has returned false. */
void channel_watch(struct channel *channel, struct loop *loop, bool reading);
void channel_step(struct channel *channel, const struct loop *loop);
/* Reads once, ready or not. True if anything came. */
bool channel_read(struct channel *channel);
bool channel_next(struct channel *channel, struct frame *frame);

/* These two wait, and give up at the deadline. */
bool channel_await(struct channel *channel, struct frame *frame, uint64_t deadline);
bool channel_flush(struct channel *channel, uint64_t deadline);

void channel_close(struct channel *channel);
