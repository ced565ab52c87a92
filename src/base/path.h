/* Paths as text. Nothing here looks at the file system. */
#pragma once

#include "base/base.h"

/* Whether `path` is `dir` or lies beneath it. Both are tidy and absolute. */
bool path_within(const char *path, const char *dir);
/* Either may be NULL, which is no path. */
bool path_is_same(const char *path, const char *other);
/* Orders paths so that a directory is followed at once by all that lies beneath it. */
int path_compare(const char *a, const char *b);
const char *path_name(const char *path);
/* Whether an errno says that a path leads nowhere for this user, rather than that a call broke. */
bool path_is_unreachable(int cause);

/* These return a string to free. */
char *path_join(const char *dir, const char *name);
char *path_parent(const char *path);
/* Where `path`, which is within `from`, would be if `from` were at `to`. */
char *path_move(const char *path, const char *from, const char *to);
/*
 * Drops "." and spare slashes, and puts a relative path beneath `base`. A ".." is folded only
 * into `base`, which is real; after any other name it may be leaving a symlink.
 */
char *path_tidy(const char *base, const char *path);
