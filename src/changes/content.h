/* Reading files whose names a command chose, which may be anything and may change meanwhile. */
#pragma once

#include "base/fd.h"
#include "changes/manifest.h"

/* Opens a regular file. It follows no symlink, and opens nothing else, not even a FIFO. */
int content_open(int dir, const char *name);
/* The same for an overlay's file, which is its owner's to read whatever its mode. */
int content_open_own(int dir, const char *name);
/* Sums a file's bytes, and copies them unless `to` is -1. A signal that cancels the run ends it. */
bool content_sum(int from, int to, char sum[SUM_SIZE]);
/* False if they differ, or if that cannot be told. */
bool content_is_same(int first, int second);
bool content_read_link(int dir, const char *name, struct buf *target);

uint64_t nanoseconds(struct timespec date);
/* With no sum. `found` has a mode of 0 if there is no file. */
struct file_state state_of(const struct stat *found);
/*
 * A file that cannot be read gets a sum of its identity and age, which holds while it is left
 * alone. `dir` may be -1, for a directory that is missing.
 */
bool state_read(int dir, const char *name, struct stat *found, struct file_state *state);
/* As fstatat, but a missing file or directory is no failure, and leaves a mode of 0. */
bool stat_if_there(int dir, const char *name, struct stat *found);
