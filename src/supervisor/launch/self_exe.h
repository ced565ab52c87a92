/*
 * This program's file, as bwrap will run it for the init. A job can exec /proc/self/exe, so that
 * must not lead to the installed file on a writable mount.
 */
#pragma once

#include "base/error.h"
#include "policy/mounts.h"

#include <limits.h>

/* Best first. */
enum self_exe_kind {
    SELF_EXE_PATH,    /* through the sandbox's read-only view */
    SELF_EXE_COPY,    /* a sealed memfd */
    SELF_EXE_ORIGINAL /* where a security policy forbids both */
};

struct self_exe {
    char path[PATH_MAX];
    int fd; /* that the path needs, or -1 */
};

/* A string to free, or NULL if these mounts do not show the program read-only. */
char *self_exe_find_path(const struct mounts *mounts);
/* Tries from `*kind` on, and says there which it took. `own_path` is from self_exe_find_path. */
bool self_exe_open(struct self_exe *exe, enum self_exe_kind *kind, const char *own_path,
                   struct error *err);
