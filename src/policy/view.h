/* From path rules to the mount table: the file system as the command will see it. */
#pragma once

#include "policy/rules.h"

struct view {
    struct mounts mounts;     /* in the order in which to make them */
    struct mounts aliases;    /* other spellings of hidden paths, which are no mounts */
    struct mounts overriding; /* the rules that hide, or that options gave, mounts or not */
    struct strings writable;  /* real paths on the host */
    struct strings guarded;   /* those on the host that a rule keeps from being written */
    struct strings sockets;   /* host sockets that may be used, as seen inside */
    char *scratch, *workdir;  /* as seen inside */
    char *home;               /* the same */
    char *project;            /* real, or NULL without --project */
    struct strings to_make;   /* directories that must be made on the host first */
    struct strings stand_ins; /* the texts of the files that sbxrun makes, as mounts number them */
    char *home_source, *gitconfig;           /* as in struct rules */
    bool cache_is_writable, npm_is_writable; /* ~/.cache, and ~/.npm as well */
};

/* Call view_free either way. */
bool view_plan(struct view *view, const struct policy *policy, const struct caller *caller,
               const struct host *host, struct error *err);
void view_free(struct view *view);
