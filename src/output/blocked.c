#include "output/blocked.h"

#include "base/alloc.h"
#include "base/path.h"

/* A named sandbox keeps hundreds of lists, and each path may have 4K. */
#define MOST_TARGET_BYTES (64 * KIB)

static bool is_same(const struct block *a, const struct block *b)
{
    if (a->action != b->action)
        return false;
    if (a->weight == BLOCK_ROUTINE && b->weight == BLOCK_ROUTINE)
        return strcmp(a->reason, b->reason) == 0;
    return strcmp(a->target, b->target) == 0;
}

static void copy_advice(struct block *to, const struct block *from)
{
    strings_free(&to->allow);
    strings_extend(&to->allow, &from->allow);
    free(to->caution);
    to->caution = from->caution ? xstrdup(from->caution) : NULL;
}

const char *block_opens(const struct block *block, const char *option)
{
    return block->allow.count == 2 && strcmp(block->allow.items[0], option) == 0
               ? block->allow.items[1]
               : NULL;
}

/* Whether following the advice of `wide` also allows all that `narrow` opens with this option. */
static bool covers(const struct block *wide, const struct block *narrow, const char *option)
{
    const char *dir = block_opens(wide, "--write"), *path = block_opens(narrow, option);

    return dir && path && path_within(path, dir);
}

/* So that a flood of harmless attempts cannot hide one on a secret. */
static bool drop_one_without_caution(struct blocked *blocked)
{
    for (size_t i = blocked->count; i-- > 0;) {
        if (!blocked->items[i].caution) {
            block_free(&blocked->items[i]);
            blocked->items[i] = blocked->items[--blocked->count];
            return true;
        }
    }
    return false;
}

void blocked_add(struct blocked *blocked, const struct block *block)
{
    size_t bytes = strlen(block->target);

    for (size_t i = 0; i < blocked->count; i++) {
        struct block *old = &blocked->items[i];

        if (is_same(old, block)) {
            /* A file may first be written, and then replaced, which takes its directory. */
            if (covers(block, old, "--write") || block->weight < old->weight)
                copy_advice(old, block);
            old->weight = MIN(old->weight, block->weight);
            old->count += block->count;
            return;
        }
        bytes += strlen(old->target);
    }
    if (blocked->count == BLOCKED_MOST || bytes > MOST_TARGET_BYTES) {
        blocked->truncated = true;
        if (!block->caution || !drop_one_without_caution(blocked))
            return;
    }

    struct block copy = {.action = block->action,
                         .weight = block->weight,
                         .target = xstrdup(block->target),
                         .reason = xstrdup(block->reason),
                         .count = block->count};

    copy_advice(&copy, block);
    blocked->items = xreallocarray(blocked->items, blocked->count + 1, sizeof(copy));
    blocked->items[blocked->count++] = copy;
}

void blocked_withdraw(struct blocked *blocked, const char *path)
{
    size_t kept = 0;

    for (size_t i = 0; i < blocked->count; i++) {
        struct block *block = &blocked->items[i];

        if (!block->caution && block->weight != BLOCK_ROUTINE && strcmp(block->target, path) == 0)
            block_free(block);
        else
            blocked->items[kept++] = *block;
    }
    blocked->count = kept;
}

void block_make_routine(struct block *block, const char *reason)
{
    free(block->reason);
    block->reason = xstrdup(reason);
    block->weight = BLOCK_ROUTINE;
    strings_free(&block->allow);
    free_pointer(&block->caution);
}

static bool continues(const char *text, const char *start, char next)
{
    return starts_with(text, start) && text[strlen(start)] == next;
}

static void fit_to(struct block *block, const struct block *other)
{
    if (block == other || block->weight == BLOCK_ROUTINE || other->weight == BLOCK_ROUTINE)
        return;
    if (block->action == BLOCK_LOOKUP && continues(block->target, other->target, '.'))
        block_make_routine(block, "a name that is listed, with a search domain after it");
    else if (block->action == BLOCK_READ && block->weight == BLOCK_PROBE && !block->caution &&
             continues(other->target, block->target, '/'))
        block_make_routine(block, "a directory on the way to a path that is listed");
    /* --read would keep its path read-only within the other's --write. */
    else if (covers(other, block, "--read") &&
             (strcmp(block->target, other->target) == 0 || (!block->caution && !other->caution)))
        copy_advice(block, other);
}

/* Programs look for many a file that they can do without, so reads come after the other actions. */
static unsigned rank_of(const struct block *block)
{
    return 2 * block->weight + (block->action == BLOCK_READ);
}

void blocked_settle(struct blocked *blocked)
{
    struct block *items = blocked->items;

    for (size_t i = 0; blocked->watched && i < blocked->count; i++)
        for (size_t j = 0; j < blocked->count; j++)
            fit_to(&items[i], &items[j]);
    for (size_t i = 1; i < blocked->count; i++) {
        struct block moved = items[i];
        size_t at = i;

        for (; at > 0 && rank_of(&items[at - 1]) > rank_of(&moved); at--)
            items[at] = items[at - 1];
        items[at] = moved;
    }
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
