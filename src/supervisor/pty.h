/* Types a job's input into its terminal. */
#pragma once

#include "base/loop.h"
#include "policy/value.h"

struct pty {
    int input;
    int slave; /* held while the command runs, so that closing and reopening it ends nothing */
    char pending[1024];
    size_t at, len;
    uint64_t eof_at; /* when next to look whether an end of file should be typed */
    bool eof_typed;
};

/* Takes over `input`, which may be -1. */
void pty_init(struct pty *pty, int input);
void pty_watch(const struct pty *pty, int master, struct loop *loop);
void pty_step(struct pty *pty, int master, const struct loop *loop);
void pty_resize(int master, struct pty_size size);
void pty_close(struct pty *pty);
