/*
 * Path rules: what the options and the defaults say of each path, with every path made real.
 *
 * This code makes no system call. It asks all its questions through struct host, which
 * supervisor/launch/host.c answers from the machine, and the unit tests from a list of files.
 */
#pragma once

#include "base/path.h"
#include "policy/caller.h"
#include "policy/mounts.h"
#include "policy/policy.h"

/* The machine outside the sandbox. A function that fails sets errno. */
struct host {
    bool (*resolve)(const char *path, struct resolved *found);  /* as in base/resolve.h */
    bool (*expand)(const char *pattern, struct strings *paths); /* as in base/pattern.h */
    bool (*list)(const char *dir, struct strings *names);
    /* False only if it is certainly missing, or another user's and closed to the command. */
    bool (*may_be_read)(const char *path);

    const char *temp;        /* the source of the private /var/tmp */
    struct strings unwanted; /* more to hide by default: other runs' files, and host sockets */
};

struct rules {
    const struct policy *policy;
    const struct caller *caller;
    const struct host *host;
    /* The rest is filled in. */
    struct mounts mounts;  /* not yet reduced */
    struct mounts aliases; /* hidden paths as they were spelled, where that is through a symlink */
    struct strings writable; /* real paths on the host */
    struct strings sockets;  /* those of them that are sockets */
    char *scratch;           /* real, or NULL if there is none */
    bool scratch_is_missing;
};

/* Fills in `writable` and the scratch alone. */
bool rules_find_writable(struct rules *rules, struct error *err);
/* Fills in everything. */
bool rules_gather(struct rules *rules, struct error *err);
/* Resolves an option's path, unless it follows a symlink that a command may have planted. */
bool rules_resolve(const struct rules *rules, const char *option, const char *path,
                   struct resolved *found, struct error *err);
void rules_free(struct rules *rules);
