/*
 * The mount table. It begins as a heap of path rules, and mounts_reduce turns those into the mounts
 * to make, parents first. What each kind of mount allows is one row of `mount_kinds`.
 */
#pragma once

#include "base/base.h"

#include <sys/stat.h>

enum mount_kind {
    MOUNT_LINK, /* a symlink to `source` */
    MOUNT_DIR,  /* an empty directory, where nothing else is */
    MOUNT_PROC,
    MOUNT_DEV,
    MOUNT_MEMORY, /* private, in memory */
    MOUNT_DISK,   /* private, on disk */
    MOUNT_HOME,   /* the same, but it may be kept from an earlier run */
    MOUNT_DEVICE,
    MOUNT_WRITE,
    MOUNT_OVERLAY,
    MOUNT_READ,
    MOUNT_FILE, /* a file of sbxrun's making, in place of the host's */
    MOUNT_HIDE,
    MOUNT_SKELETON, /* a read-only tmpfs that holds only the mounts beneath it */
};

struct mount_traits {
    int strength;    /* of two rules of one rank for one path, the stronger wins */
    bool is_mount;   /* other paths can lie in it */
    bool shows_host; /* it shows the host's files at its source */
    bool writable;   /* Landlock allows writes beneath it */
    bool protects;   /* it keeps writes, or also reads, from the host's files at its path */
    bool is_private; /* it is the sandbox's own, and covers what the host has there */
    bool in_memory;  /* its files count against --memory */
};

extern const struct mount_traits mount_kinds[];

/* Of two rules for one path, the higher rank wins. */
enum rank {
    RANK_IMPLIED, /* shows what a private directory covers, or pins one, and changes no access */
    RANK_GUARD,   /* only makes read-only what would be writable */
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
    size_t stand_in; /* of a mask or MOUNT_FILE: which of the view's texts it shows, from 1; or 0 */
};

struct mounts {
    struct mount *items;
    size_t count;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `each` is a name to declare. */
#define FOR_EACH_MOUNT(each, mounts)                                                               \
    for (struct mount *each = (mounts)->items; each && each < (mounts)->items + (mounts)->count;   \
         each++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* `found` may be NULL. The new rule stays where it is until the next change. */
struct mount *mounts_add(struct mounts *mounts, enum mount_kind kind, enum rank rank,
                         const char *path, const char *source, const struct stat *found);
/* Puts parents first, lets the most specific rule win, and drops each rule that changes nothing. */
void mounts_reduce(struct mounts *mounts);
void mounts_sort(struct mounts *mounts);
void mounts_free(struct mounts *mounts);

/* The rest take a reduced table, and leave it so. */

/* The mount that a path lies in. */
const struct mount *mounts_find(const struct mounts *mounts, const char *path);
bool mount_has_children(const struct mounts *mounts, const struct mount *mount);
/* Keeps a directory in a writable path, and its parents, from being renamed. */
void mounts_pin(struct mounts *mounts, const char *dir);
/* Pins the parents of everything that is protected within a writable path. */
void mounts_pin_protected(struct mounts *mounts);
/* Moves in mounts for paths that the table lacks, each once. */
void mounts_merge(struct mounts *mounts, struct mounts *more);
/* The file in the temporary directory that a mask or MOUNT_FILE shows. Free it. */
char *mount_mask_name(const struct mount *mount, bool is_dir);
bool mount_is_pin(const struct mount *mount);
/* Shows the tree at `from` at `to` as well, with all its rules, in place of what was there. */
void mounts_mirror(struct mounts *mounts, const char *from, const char *to);