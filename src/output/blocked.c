#include "output/blocked.h"

#include "base/alloc.h"

void blocked_add(struct blocked *blocked, const struct block *block)
{
    for (size_t i = 0; i < blocked->count; i++) {
        struct block *old = &blocked->items[i];

        if (old->action == block->action && strcmp(old->target, block->target) == 0) {
            old->count += block->count;
            return;
        }
    }
    if (blocked->count == BLOCKED_MOST) {
        blocked->truncated = true;
        return;
    }

    struct block copy = {.action = block->action,
                         .target = xstrdup(block->target),
                         .reason = xstrdup(block->reason),
                         .count = block->count,
                         .caution = block->caution ? xstrdup(block->caution) : NULL};

    strings_extend(&copy.allow, &block->allow);
    blocked->items = xgrow(blocked->items, blocked->count, sizeof(copy));
    blocked->items[blocked->count++] = copy;
}

void block_free(struct block *block)
{
    free(block->target);
    free(block->reason);
    free(block->caution);
    strings_free(&block->allow);
}

void blocked_free(struct blocked *blocked)
{
    for (size_t i = 0; i < blocked->count; i++)
        block_free(&blocked->items[i]);
    free(blocked->items);
    *blocked = (struct blocked){0};
}

const char *block_action_name(enum block_action action)
{
    static const char *const names[BLOCK_ACTIONS] = {"read", "write", "connect", "lookup", "call"};

    return names[action];
}
