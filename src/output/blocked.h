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

/* How likely it is that this is why the command failed. */
enum block_weight {
    BLOCK_NEEDED,
    BLOCK_PROBE,   /* the command only asked whether it could */
    BLOCK_ROUTINE, /* programs try it as a matter of course, and do without */
    BLOCK_WEIGHTS
};

struct block {
    enum block_action action;
    enum block_weight weight;
    char *target, *reason;
    uint64_t count;
    struct strings allow; /* options with their values; empty if none would */
    char *caution;        /* or NULL */
};

struct blocked {
    struct block *items;
    size_t count;
    bool truncated;
    bool watched; /* by --explain */
};

/*
 * Adds a copy, or adds its count to the entry with the same action and target. Routine entries with
 * one reason are one entry.
 */
void blocked_add(struct blocked *blocked, const struct block *block);
/* The command has made its own file at this path, so it no longer misses the host's. */
void blocked_withdraw(struct blocked *blocked, const char *path);
/* Once the list is whole: puts the likely causes first, and makes the advice fit together. */
void blocked_settle(struct blocked *blocked);
/* Takes the advice away, since nothing needs it. `reason` must not be the entry's own. */
void block_make_routine(struct block *block, const char *reason);
/* The path that the entry's advice opens with this option, or NULL. */
const char *block_opens(const struct block *block, const char *option);
void blocked_free(struct blocked *blocked);
void block_free(struct block *block);
const char *block_action_name(enum block_action action);
