/*
 * A call on a dead network or FUSE mount returns for no signal but one that kills the process. So
 * while such a call may be under way, a second thread keeps watch. If it lasts too long, or the
 * caller cancels the run, that thread runs the undo steps of base/alloc.h and exits.
 */
#pragma once

#include "base/base.h"

/* Watches the rest of the enclosing block, which works on this path. The path must outlast it, and
 * NULL lifts the watch. */
#define GUARD_STALL(path)                                                                          \
    AUTO(stall_leave) __attribute__((unused)) const char *stall_outer = stall_enter(path)

/* Returns the path that was being watched before, or NULL. */
const char *stall_enter(const char *path);
void stall_leave(const char *const *outer);
