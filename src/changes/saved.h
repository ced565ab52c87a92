/*
 * Saved changes, opened for --diff or --apply. The directory is hostile, so each path is held to
 * the mount table that a sandbox with these options would have, and no symlink is followed.
 */
#pragma once

#include "changes/content.h"
#include "supervisor/launch/plan.h"

struct saved {
    struct manifest manifest;
    char *path; /* real */
    int root, dir, contents;
    struct plan plan;
    struct strings secrets; /* where they would be, whether they exist or not */
};

/* What the host has at a change's path. */
struct standing {
    enum { STANDS_PENDING, STANDS_DONE, STANDS_OUT_OF_BOUNDS, STANDS_IN_CONFLICT } how;
    const char *why; /* for the last two */
    struct file_state state;
    struct stat found;
};

/* Call saved_close either way. */
bool saved_open(struct saved *saved, const struct policy *policy, const struct caller *caller,
                struct error *err);
/* The directory that holds a path on the host, or -1. */
int saved_open_parent(const struct saved *saved, const char *path);
/* Looks at nothing that is out of bounds. */
bool saved_examine(const struct saved *saved, const struct saved_change *change,
                   struct standing *standing, struct error *err);
/* What a change leaves, once the set-id bits are dropped. */
struct file_state saved_outcome(const struct saved_change *change);
/* Checks a file's or a link's content against its sum, and copies it unless `to` is -1. */
bool saved_copy(const struct saved *saved, const struct saved_change *change, int to,
                struct error *err);
bool saved_read_link(const struct saved *saved, const struct saved_change *change,
                     struct buf *target, struct error *err);
void saved_close(struct saved *saved);
