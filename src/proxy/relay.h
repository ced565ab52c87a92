/*
 * Copies between two sockets until both directions have ended. One may end before the other. A
 * half-close arrives as a half-close, and a reset as a reset, after the bytes that came before it.
 */
#pragma once

#include "base/buf.h"
#include "proxy/body.h"

struct flow {
    int from, to;
    struct buf pending; /* to be written first */
    /* At most one of these two is set. */
    struct body *body; /* only this passes, and what follows it is thrown away */
    bool is_response;  /* its head is rewritten, and its end ends both directions */
    /* Nothing is read until the response's head is in. If that is a 101, all passes from then on.
     */
    bool awaits_upgrade;

    /* The relay's own. */
    struct buf held; /* an unfinished head, or what came before the upgrade */
    size_t written, piped;
    uint64_t moved;
    int pipe[2];
    bool has_pipe, head_done, upgraded, ended;
    /* What has become of `from`. It is `cut` if it failed before it had ended its stream. */
    bool hung_up, failed, cut;
};

/* Adds bytes that were read before the relay began. */
void flow_feed(struct flow *flow, struct span bytes);
/* Frees both flows, and leaves the sockets open. If it returns false, closing them resets them. */
bool relay(struct flow *out, struct flow *back);
void relay_reset_on_close(int fd, bool reset);
/* Readies a socket to close without the reset that unread input causes, which can lose the answer.
 */
void relay_hang_up(int fd);
