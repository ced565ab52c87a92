/*
 * Passes the caller's standard input on through a pipe of our own, so that the command cannot
 * write to the original. Bytes are first copied without being consumed (tee, pread or MSG_PEEK),
 * and are consumed once the command has read them. The rest stays for the caller's next command.
 */
#pragma once

#include "base/error.h"
#include "client/file_worker.h"

struct stdin_relay {
    enum { STDIN_PIPE, STDIN_FILE, STDIN_SOCKET, STDIN_DEVICE } source;
    int pipe;  /* our end, or -1 */
    int reads; /* delivers SIGIO when the command has read */
    int dev_null;
    size_t copied; /* into our pipe, and not yet consumed */
    uint64_t consumed;
    struct file_worker *worker; /* reads a file */
    off_t offset;               /* of what the worker was last asked for */
    size_t used;                /* how much of that the command has read */
    bool blocked;               /* our pipe is full */
    int error;                  /* the errno of a failed read */
};

void stdin_relay_init(struct stdin_relay *relay);
/* Gives the command's end, or -1 if there is nothing to pass on. */
bool stdin_relay_open(struct stdin_relay *relay, bool pass_terminal, int *far, struct error *err);
void stdin_relay_watch(const struct stdin_relay *relay, struct loop *loop);
void stdin_relay_step(struct stdin_relay *relay, const struct loop *loop);
void stdin_relay_close(struct stdin_relay *relay);
