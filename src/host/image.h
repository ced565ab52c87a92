/*
 * This program's file, as bwrap will run it for the init. A job can exec /proc/self/exe, so that
 * must not lead to the installed file on a writable mount.
 */
#ifndef HOST_IMAGE_H
#define HOST_IMAGE_H

#include "policy/mounts.h"
#include "sys/error.h"

#include <limits.h>

/* Best first. */
enum image_kind {
    IMAGE_PATH,    /* through the sandbox's read-only view */
    IMAGE_COPY,    /* a sealed memfd */
    IMAGE_ORIGINAL /* where a security policy forbids both */
};

struct image {
    char path[PATH_MAX];
    int fd; /* that the path needs, or -1 */
};

/* A string to free, or NULL if these mounts do not show the program read-only. */
char *image_find_path(const struct mounts *mounts);
/* Tries from `*kind` on, and says there which it took. `own_path` is from image_find_path. */
bool image_open(struct image *image, enum image_kind *kind, const char *own_path,
                struct error *err);

#endif
