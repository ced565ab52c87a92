/* As realpath(3), but a missing path is no failure, and it tells what symlinks it followed. */
#pragma once

#include "base/path.h"

/* `path` is absolute. After a failure, found->path is where it stopped. Free `found` either way. */
bool resolve(const char *path, struct resolved *found);
/* The same, taking the directory `root` for "/". */
bool resolve_in(int root, const char *path, struct resolved *found);
/* The same, but a symlink that is the last name is not followed. */
bool resolve_entry_in(int root, const char *path, struct resolved *found);
