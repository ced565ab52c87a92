/*
 * The directory through which named sandboxes are found. NAME.sock is a sandbox's control socket,
 * and NAME.tmp links to the TMPDIR that holds its files. A socket that refuses connections is
 * stale. Every release must keep this layout, and stop a sandbox by sending TERM to the socket's
 * listener, so that any release can stop any other's sandboxes.
 */
#pragma once

#include "base/strings.h"
#include "policy/caller.h"

struct statedir {
    char *path;
    int dir; /* -1 if there is none yet */
};

/* Refuses a directory that is not the caller's alone. Call statedir_close either way. */
bool statedir_open(struct statedir *state, const struct caller *caller, bool create,
                   struct error *err);
/* Gives a non-blocking socket, or -1 if no such sandbox runs. Clears what a dead one left. */
bool statedir_connect(const struct statedir *state, const char *name, int *fd, struct error *err);
/* Takes the name for this process, and gives a listening socket. */
bool statedir_claim(const struct statedir *state, const char *name, const char *temp_base,
                    int *listener, struct error *err);
/* Call it while the socket still listens. */
void statedir_release(const struct statedir *state, const char *name);
/* Sorted, and perhaps stale. */
void statedir_names(const struct statedir *state, struct strings *names);
void statedir_close(struct statedir *state);
