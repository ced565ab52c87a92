/* What the sandbox refused, and what would allow it. */
#pragma once

#include "base/strings.h"

#define BLOCKED_MOST 200

enum block_action {
    BLOCK_READ,
    BLOCK_WRITE,
    BLOCK_CONNECT,
    BLOCK_LOOKUP,
    BLOCK_CALL,
    BLOCK_ACTIONS
};

struct block {
    enum block_action action;
    char *target, *reason;
    uint64_t count;
    struct strings allow; /* options with their values; empty if none would */
    char *caution;        /* or NULL */
};

struct blocked {
    struct block *items;
    size_t count;
    bool truncated;
};

/* Adds a copy, or adds its count to the entry with the same action and target. */
void blocked_add(struct blocked *blocked, const struct block *block);
void blocked_free(struct blocked *blocked);
void block_free(struct block *block);
const char *block_action_name(enum block_action action);
