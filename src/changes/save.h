/* --save-changes: copies what differs in the overlays into a directory that appears whole. */
#pragma once

#include "changes/walk.h"
#include "policy/caller.h"

struct save_place {
    const char *asked; /* or NULL, if nothing is to be saved */
    char *path;        /* with a real parent */
};

/* Before the start. `writable` is where a command may have planted symlinks. */
bool save_check(struct save_place *place, const struct caller *caller,
                const struct strings *writable, struct error *err);
/* Does nothing unless the place has been checked. */
bool save_changes(const struct save_place *place, const struct overlays *overlays,
                  struct error *err);
