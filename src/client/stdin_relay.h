/*
 * Passes the caller's standard input on through a pipe of our own, so that the command cannot
 * write to the original. Bytes are first lent, and are taken from the caller only once the command
 * has read them: the rest stays for the caller's next command.
 */
#pragma once

#include "base/error.h"
#include "base/loop.h"

struct stdin_relay {
    enum { STDIN_PIPE, STDIN_FILE, STDIN_SOCKET, STDIN_DEVICE } source;
    int pipe;  /* our end, or -1 */
    int reads; /* delivers SIGIO when the command has read */
    int dev_null;
    size_t lent; /* in the pipe, and not yet taken from the caller */
    uint64_t moved;
    bool blocked;
    int error; /* the errno of a failed read */
};

void stdin_relay_init(struct stdin_relay *stdin_relay);
/* Gives the command's end, or -1 if there is nothing to pass on. */
bool stdin_relay_open(struct stdin_relay *stdin_relay, bool pass_terminal, int *far,
                      struct error *err);
void stdin_relay_watch(const struct stdin_relay *stdin_relay, struct loop *loop);
void stdin_relay_step(struct stdin_relay *stdin_relay, const struct loop *loop);
void stdin_relay_close(struct stdin_relay *stdin_relay);
