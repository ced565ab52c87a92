/* Copies between two sockets until both directions have ended. One may end before the other. */
#pragma once

#include "base/buf.h"
#include "proxy/body.h"

struct flow {
    int from, to;
    struct buf pending; /* to be written first */
    /* At most one of these is set. */
    struct body *body; /* only this passes, and what follows it is thrown away */
    bool is_response;  /* its head is rewritten, and its end ends both directions */

    /* The relay's own. */
    struct buf head;
    size_t written, piped;
    uint64_t moved;
    int pipe[2];
    bool has_pipe, head_done, ended;
};

/* Adds bytes that were read before the relay began. */
void flow_feed(struct flow *flow, struct span bytes);
/* Frees both flows, and leaves the sockets open. */
void relay(struct flow *out, struct flow *back);
/* Closes a socket without the reset that unread input would cause, which can destroy the answer. */
void relay_hang_up(int *fd);
