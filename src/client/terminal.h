/* The caller's terminal during --interactive. We relay to it; the command never holds it. */
#pragma once

#include "policy/value.h"

#include <termios.h>

struct terminal {
    struct termios before, raw;
    int guardian; /* a process that restores the modes if we are killed; 0 if there is none */
    int lifeline;
};

/* Leaves `size` alone if there is no terminal, or it has no size. */
void terminal_size(int fd, struct pty_size *size);
bool terminal_is_foreground(int fd);
/* Makes standard input raw, if it is a terminal. */
bool terminal_take(struct terminal *terminal, struct error *err);
/* For the time that sbxrun is suspended. */
void terminal_lend(const struct terminal *terminal);
void terminal_take_back(const struct terminal *terminal);
void terminal_release(struct terminal *terminal);
