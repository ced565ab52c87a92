/*
 * A supervisor's process name, made from its sandbox's name and state directory. It cannot be
 * removed as a socket can, so --stop finds by it a sandbox that has lost its files.
 */
#pragma once

#include "supervisor/server/statedir.h"

bool title_take(const struct statedir *state, const char *name);
/* Gives the pid and a descriptor, as from process_open, of one such supervisor; or leaves -1. */
bool title_find(const struct statedir *state, const char *name, int *pid, int *process,
                struct error *err);
