/* Paths as text. Nothing here looks at the file system. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

#include <limits.h>
#include <sys/stat.h>

#define AUTO_RESOLVED AUTO(resolved_free)

/* Where a path really leads, and the symlinks on its way. See base/resolve.h. */
struct resolved {
    char path[PATH_MAX]; /* absolute and free of symlinks; its last parts may not exist */
    size_t existing;     /* the length of the part that does */
    bool exists;
    struct stat stat;       /* if it exists */
    struct strings links;   /* where each followed symlink lies */
    struct strings targets; /* and what it says */
};

/* Refuses a path that followed a symlink where a sandboxed command could have put one. */
bool resolved_is_trusted(const struct resolved *found, const struct strings *writable,
                         struct error *err);
void resolved_free(struct resolved *found);

/* Whether `path` is `dir` or lies beneath it. Both are tidy and absolute. */
bool path_within(const char *path, const char *dir);
/* The first of `dirs` that the path is within, or NULL. */
const char *path_within_any(const char *path, const struct strings *dirs);
/* Either may be NULL, which is no path. */
bool path_is_same(const char *path, const char *other);
/* Orders paths so that a directory is followed at once by all that lies beneath it. */
int path_compare(const char *a, const char *b);
const char *path_name(const char *path);
/* Whether an errno says that a path leads nowhere, rather than that it could not be looked at. */
bool path_is_missing(int cause);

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
