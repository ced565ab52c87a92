/* The one way from a path as given to a real path, which tells what symlinks it followed. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/strings.h"

struct resolved {
    char path[PATH_MAX]; /* absolute and free of symlinks; its last parts may not exist */
    size_t existing;     /* the length of the part that does */
    bool exists;
    struct stat stat;       /* if it exists */
    struct strings links;   /* where each followed symlink lies */
    struct strings targets; /* and what it says */
};

/* `path` is absolute. A missing path is no failure; after one, found->path is where it
 * stopped. Call resolved_free either way. */
bool resolve(const char *path, struct resolved *found);
/* Refuses a path that followed a symlink where a sandboxed command could have put one. */
bool resolved_is_trusted(const struct resolved *found, const struct strings *writable,
                         struct error *err);
void resolved_free(struct resolved *found);
