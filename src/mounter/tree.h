/*
 * The kernel's mount calls that take descriptors. A tree is a mount, with all beneath it, that is
 * attached nowhere yet. It can be copied only from within the namespace of its source, and attached
 * only from within that of its target, so the mounter goes back and forth between two: the
 * sandbox's, and a copy of the host's.
 *
 * A function that makes a tree returns its descriptor. After any failure errno says why.
 */
#pragma once

#include "base/base.h"

#include <sys/types.h>

struct namespaces {
    int sandbox;
    int host, host_root; /* -1 until namespaces_enter */
    int present;         /* `sandbox` or `host` */
};

/* Takes every capability over the sandbox's namespace, and copies the host's. Once is enough. */
bool namespaces_enter(struct namespaces *namespaces);
bool namespaces_go(struct namespaces *namespaces, int namespace);

enum tree_access { TREE_READ_ONLY, TREE_WRITABLE, TREE_DEVICES };

/* As a recursive bind mount. It never has more rights than its source, and no set-id bit works. */
int tree_copy(int source, enum tree_access access);
int tree_tmpfs(mode_t mode);
int tree_overlay(int lower, int upper, int work);
bool tree_attach(int tree, int place);
/* Makes one mount read-only, and not those beneath it. */
bool tree_seal(int top);
/* Makes an attached tree the root of every process in the namespace, and drops the old one. */
bool tree_pivot(int top);
