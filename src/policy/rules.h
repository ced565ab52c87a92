/*
 * Path rules: what the options and the defaults say of each path, with every path made real.
 *
 * This code makes no system call. It asks all its questions through struct host, which
 * supervisor/launch/host.c answers from the machine, and the unit tests from a list of files.
 */
#pragma once

#include "base/buf.h"
#include "base/path.h"
#include "policy/caller.h"
#include "policy/mounts.h"
#include "policy/policy.h"

/* The machine outside the sandbox. A function that fails sets errno. */
struct host {
    bool (*resolve)(const char *path, struct resolved *found); /* as in base/resolve.h */
    /* As in base/pattern.h. */
    bool (*expand)(const char *pattern, struct strings *paths, struct strings *locked);
    /* Anything but a regular file counts as missing. Past `most` bytes it fails with EFBIG. */
    bool (*read)(const char *path, uint64_t most, struct buf *bytes);
    bool (*list)(const char *dir, struct strings *names);
    /* False only if it is certainly missing, or another user's and closed to the command. */
    bool (*may_be_read)(const char *path);

    const char *temp;        /* the sandbox's temporary directory, by its real path */
    struct strings unwanted; /* more to hide by default: other runs' files, and host sockets */
};

struct rules {
    const struct policy *policy;
    const struct caller *caller;
    const struct host *host;
    /* The rest is filled in. */
    struct mounts mounts;  /* not yet reduced */
    struct mounts aliases; /* hidden paths as they were spelled, where that is through a symlink */
    struct strings writable;   /* real paths on the host */
    struct strings sockets;    /* those of them that are sockets */
    struct strings secrets;    /* the real paths that are hidden by default */
    struct strings stand_ins;  /* the texts of the files that sbxrun makes */
    struct strings to_make;    /* directories that must be made on the host first */
    char *scratch;             /* real, or NULL if there is none */
    struct strings real_homes; /* the caller's, without symlinks */
    struct mounts homes;       /* each MOUNT_HOME */
    char *home;                /* $HOME inside */
    char *home_source;         /* on the host, or NULL if the home is the host's own */
    char *gitconfig;           /* the text for a home that lacks one, or NULL */
    struct strings variables;  /* those that the command will get */
};

/* Fills in `writable` and the scratch alone. Every other path is checked against them. */
bool rules_find_writable(struct rules *rules, struct error *err);
/* The root, the private directories and the secrets. */
bool rules_add_defaults(struct rules *rules, struct error *err);
bool rules_add_options(struct rules *rules, struct error *err);
void rules_free(struct rules *rules);

/* The rest is for the modules that add more rules. */

/* With "~" expanded, and a path beneath --scratch-at put in the host's terms. Free it. */
char *rules_on_host(const struct rules *rules, const char *path);
/* Resolves an option's path, unless it follows a symlink that a command may have planted. */
bool rules_resolve(const struct rules *rules, const char *option, const char *path,
                   struct resolved *found, struct error *err);
/* For a path that nobody asked for: whether it exists, and can be trusted in the same way. */
bool rules_find(const struct rules *rules, const char *path, struct resolved *found);
/* A path must work as it was spelled, so the symlinks on its way are made inside too. */
void rules_add_links(struct rules *rules, enum rank rank, const struct resolved *found);
/* Shows a path read-only, where the view or a private directory would leave it out. */
void rules_show(struct rules *rules, const struct resolved *found);
/* Returns the number for a mount's `stand_in`. */
size_t rules_add_stand_in(struct rules *rules, const char *text);
/* Whether a real path is one of the caller's homes, or a parent of one. */
bool rules_holds_home(const struct rules *rules, const char *path);
/* Whether something in a kept home is in the way of a mount point with this mode. */
bool rules_is_obstructed(const struct rules *rules, const char *path, mode_t mode);
/* Adds the absolute paths in one of the command's variables, which has colons between them. */
void rules_paths_in(const struct rules *rules, const char *variable, struct strings *paths);
