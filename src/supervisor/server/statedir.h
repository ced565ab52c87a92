/*
 * The directory through which named sandboxes are found. NAME.sock is a sandbox's control socket,
 * and NAME.tmp links to the TMPDIR that holds its files. A socket that refuses connections is
 * stale. Every release must keep this layout, and stop a sandbox by sending TERM to the socket's
 * listener, so that any release can stop any other's sandboxes.
 */
#pragma once

#include "base/strings.h"
#include "policy/caller.h"

#include <limits.h>

struct statedir {
    char *path;
    int dir; /* -1 if there is none yet */
};

/* A supervisor's hold on its name. */
struct claim {
    int listener;
    int file;            /* the socket's, opened as a path */
    char path[PATH_MAX]; /* where that file was made */
};

/* Refuses a directory that is not the caller's alone. Call statedir_close either way. */
bool statedir_open(struct statedir *state, const struct caller *caller, bool create,
                   struct error *err);
/* Gives a non-blocking socket, or -1 if no such sandbox runs. Clears what a dead one left. */
bool statedir_connect(const struct statedir *state, const char *name, int *fd, struct error *err);
/* Takes the name for this process. */
bool statedir_claim(const struct statedir *state, const char *name, const char *temp_base,
                    struct claim *claim, struct error *err);
/* Whether the socket's file is still where clients look for it. It never blocks. */
bool claim_stands(const struct claim *claim);
/* Removes the name's files, unless they are another sandbox's by now. */
void statedir_release(const struct statedir *state, const char *name, const struct claim *claim);
/* Sorted, and perhaps stale. */
bool statedir_names(const struct statedir *state, struct strings *names, struct error *err);
void statedir_close(struct statedir *state);
