/*
 * Passes the caller's standard input on through a pipe of our own, so that the command cannot
 * write to the original. Bytes are first lent, and are taken from the caller only once the command
 * has read them: the rest stays for the caller's next command.
 */
#ifndef CALLER_INLET_H
#define CALLER_INLET_H

#include "sys/error.h"
#include "sys/loop.h"

struct inlet {
    enum { INLET_PIPE, INLET_FILE, INLET_SOCKET, INLET_DEVICE } source;
    int pipe;  /* our end, or -1 */
    int reads; /* delivers SIGIO when the command has read */
    int dev_null;
    size_t lent; /* in the pipe, and not yet taken from the caller */
    uint64_t moved;
    bool blocked;
    int error; /* the errno of a failed read */
};

void inlet_init(struct inlet *inlet);
/* Gives the command's end, or -1 if there is nothing to pass on. */
bool inlet_open(struct inlet *inlet, bool pass_terminal, int *far, struct error *err);
void inlet_watch(const struct inlet *inlet, struct loop *loop);
void inlet_step(struct inlet *inlet, const struct loop *loop);
void inlet_close(struct inlet *inlet);

#endif
