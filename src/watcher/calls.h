/* Reads what a system call asks for, and has that examined. */
#pragma once

#include "confine/watched.h"
#include "watcher/inquiry.h"

void calls_examine(struct inquiry *inquiry, const struct watched_call *watched);
/* For a call that a seccomp rule names. Returns the error with which it must fail. */
int calls_refuse(struct inquiry *inquiry);
