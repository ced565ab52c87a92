/* Path rules, and the mounts that they come to. Nothing here looks at the file system. */
#pragma once

#include "base/base.h"

#include <sys/stat.h>

/* Of two rules of one rank for one path, the later kind wins. */
enum mount_kind {
    MOUNT_LINK, /* a symlink to `source` */
    MOUNT_DIR,  /* an empty directory, where nothing else is */
    MOUNT_PROC,
    MOUNT_DEV,
    MOUNT_MEMORY, /* private, in memory */
    MOUNT_DISK,   /* private, on disk */
    MOUNT_DEVICE,
    MOUNT_WRITE,
    MOUNT_OVERLAY,
    MOUNT_READ,
    MOUNT_HIDE,
    MOUNT_SKELETON, /* a read-only copy of a directory's entries, with room for a new one */
};

enum rank {
    RANK_IMPLIED, /* shows what a private directory covers, or pins one, and changes no access */
    RANK_DEFAULT,
    RANK_ASKED,
};

struct mount {
    enum mount_kind kind;
    enum rank rank;
    char *path;   /* inside */
    char *source; /* on the host */
    mode_t mode;  /* of the source, as are the next two; all 0 if it was not looked at */
    uint64_t device, inode;
};

struct mounts {
    struct mount *items;
    size_t count;
};

/* `found` may be NULL. */
void mounts_add(struct mounts *mounts, enum mount_kind kind, enum rank rank, const char *path,
                const char *source, const struct stat *found);
/* Puts parents first, lets the most specific rule win, and drops each rule that changes nothing. */
void mounts_reduce(struct mounts *mounts);

/* The rest take settled mounts, and leave them settled. */

/* The mount that a path lies in. */
const struct mount *mounts_find(const struct mounts *mounts, const char *path);
/* Keeps a directory in a writable path, and its parents, from being renamed. */
void mounts_pin(struct mounts *mounts, const char *dir);
/* Pins the parents of everything that is protected within a writable path. */
void mounts_pin_protected(struct mounts *mounts);
/* Shows the tree at `from` at `to` as well, with all its rules, in place of what was there. */
void mounts_mirror(struct mounts *mounts, const char *from, const char *to);
void mounts_sort(struct mounts *mounts);

/* Whether it shows the host's files at its source. */
bool mount_shows_host(const struct mount *mount);
bool mount_is_writable(const struct mount *mount);
/* Whether it keeps writes, or also reads, from the host's files at its path. */
bool mount_protects(const struct mount *mount);
bool mount_is_pin(const struct mount *mount);
void mounts_free(struct mounts *mounts);
