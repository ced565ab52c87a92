/*
 * The caller's terminal during --interactive. We relay to it; the command never holds it. It is
 * raw meanwhile, so a child process waits on a pipe to restore its modes if sbxrun is killed.
 */
#pragma once

#include "policy/value.h"

#include <termios.h>

struct terminal {
    struct termios before, raw;
    int restorer; /* that child's pid, or 0 if the terminal was not made raw */
    int restorer_pipe;
};

/* Leaves `size` alone if there is no terminal, or it has no size. */
void terminal_size(int fd, struct pty_size *size);
bool terminal_is_foreground(int fd);
/* Does nothing unless standard input is a terminal. */
bool terminal_make_raw(struct terminal *terminal, struct error *err);
/* For the time that sbxrun is suspended. */
void terminal_suspend(const struct terminal *terminal);
void terminal_resume(const struct terminal *terminal);
void terminal_release(struct terminal *terminal);
