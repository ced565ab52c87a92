/* Where the mounter works, and the one step from which it makes mounts and makes them again. */
#pragma once

#include "base/error.h"
#include "mounter/tree.h"
#include "policy/mounts.h"
#include "proto/mounter.h"

struct site {
    struct namespaces namespaces;
    int root;              /* the sandbox's */
    const char *temp_path; /* the sandbox's temporary directory on the host */
    int temp;              /* the same in the copy of the host's namespace; -1 until site_enter */
    bool skipped_mask;     /* its path had gone when the mounts were made */
    enum mounter_type failure; /* what kind the last failure was */
};

/* Comes before any of the following, and may be repeated. */
bool site_enter(struct site *site);
/* A tree that is the read-only file or directory of a mask, or of a MOUNT_FILE. */
int site_mask(struct site *site, const struct mount *mount, bool is_dir);
/* Attaches a tree inside the sandbox. If `tree` is -1 it fails, and leaves errno alone. */
bool site_attach(struct site *site, int tree, int place);
/* Takes over an attached tree, and makes it the sandbox's root. */
bool site_replace_root(struct site *site, int top);
