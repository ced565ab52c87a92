/*
 * The directory through which named sandboxes are found. NAME.sock is a sandbox's control socket,
 * and NAME.tmp links to the TMPDIR that holds its files. A socket that refuses connections is
 * stale. Every release must keep this layout, and stop a sandbox by sending TERM to the socket's
 * listener, so that any release can stop any other's sandboxes.
 */
#ifndef NAMED_STATE_H
#define NAMED_STATE_H

#include "policy/caller.h"
#include "sys/strings.h"

struct state {
    char *path;
    int dir; /* -1 if there is none yet */
};

/* Refuses a directory that is not the caller's alone. Call state_close either way. */
bool state_open(struct state *state, const struct caller *caller, bool create, struct error *err);
/* Gives a non-blocking socket, or -1 if no such sandbox runs. Clears what a dead one left. */
bool state_connect(const struct state *state, const char *name, int *fd, struct error *err);
/* Takes the name for this process, and gives a listening socket. */
bool state_claim(const struct state *state, const char *name, const char *temp_base, int *listener,
                 struct error *err);
/* Call it while the socket still listens. */
void state_release(const struct state *state, const char *name);
/* Sorted, and perhaps stale. */
void state_names(const struct state *state, struct strings *names);
void state_close(struct state *state);

#endif
