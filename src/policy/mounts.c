#include "policy/mounts.h"

#include "base/alloc.h"
#include "base/path.h"
#include "base/strings.h"

#include <stdlib.h>
#include <string.h>

static void append(struct mounts *mounts, struct mount mount, const char *path, const char *source)
{
    mount.path = xstrdup(path);
    mount.source = xstrdup(source);
    mounts->items = xgrow(mounts->items, mounts->count, sizeof(*mounts->items));
    mounts->items[mounts->count++] = mount;
}

void mounts_add(struct mounts *mounts, enum mount_kind kind, enum rank rank, const char *path,
                const char *source, const struct stat *found)
{
    struct mount mount = {.kind = kind, .rank = rank};

    if (found) {
        mount.mode = found->st_mode;
        mount.device = found->st_dev;
        mount.inode = found->st_ino;
    }
    append(mounts, mount, path, source);
}

/* For one path, the winner comes first. */
static int compare(const void *left, const void *right)
{
    const struct mount *a = left, *b = right;
    int order = path_compare(a->path, b->path);

    if (order != 0)
        return order;
    return a->rank != b->rank ? (int)b->rank - (int)a->rank : (int)b->kind - (int)a->kind;
}

void mounts_sort(struct mounts *mounts)
{
    if (mounts->count > 1)
        qsort(mounts->items, mounts->count, sizeof(*mounts->items), compare);
}

bool mount_shows_host(const struct mount *mount)
{
    return mount->kind >= MOUNT_DEVICE && mount->kind <= MOUNT_READ;
}

bool mount_is_writable(const struct mount *mount)
{
    return mount->kind >= MOUNT_PROC && mount->kind <= MOUNT_OVERLAY;
}

bool mount_protects(const struct mount *mount)
{
    return mount->kind == MOUNT_OVERLAY || mount->kind == MOUNT_READ || mount->kind == MOUNT_HIDE;
}

bool mount_is_pin(const struct mount *mount)
{
    return mount->kind == MOUNT_WRITE && mount->rank == RANK_IMPLIED;
}

static bool is_private(const struct mount *mount, const char *path)
{
    return mount->kind == MOUNT_MEMORY || mount->kind == MOUNT_DISK ||
           (mount->kind == MOUNT_DEV && starts_with(path, "/dev/shm/"));
}

/* Whether a rule has any effect beneath the rule `outer`. */
static bool matters(const struct mount *rule, const struct mount *outer)
{
    if (rule->rank == RANK_IMPLIED)
        return is_private(outer, rule->path);
    if (rule->kind == MOUNT_LINK)
        return is_private(outer, rule->path) || outer->kind == MOUNT_HIDE;
    if (rule->kind == MOUNT_HIDE)
        return outer->kind != MOUNT_HIDE;
    return !mount_shows_host(rule) || rule->kind != outer->kind;
}

/* What is not shown needs no mask, but its rule still keeps implied ones beneath it away. */
static bool needs_mount(const struct mount *rule, const struct mount *outer)
{
    return rule->kind != MOUNT_HIDE || mount_shows_host(outer) || outer->kind == MOUNT_PROC;
}

void mounts_reduce(struct mounts *mounts)
{
    const struct mount **open = xcalloc(mounts->count, sizeof(const struct mount *));
    struct mounts settled = {0};
    size_t depth = 0;

    mounts_sort(mounts);
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *rule = &mounts->items[i];

        if (i > 0 && strcmp(rule->path, rule[-1].path) == 0)
            continue;
        while (depth > 0 && !path_within(rule->path, open[depth - 1]->path))
            depth--;
        if (depth > 0 && !matters(rule, open[depth - 1]))
            continue;
        if (depth == 0 || needs_mount(rule, open[depth - 1]))
            append(&settled, *rule, rule->path, rule->source);
        if (rule->kind > MOUNT_DIR)
            open[depth++] = rule;
    }
    free(open);
    mounts_free(mounts);
    *mounts = settled;
}

const struct mount *mounts_find(const struct mounts *mounts, const char *path)
{
    size_t i = mounts->count - 1;

    while (i > 0 &&
           (mounts->items[i].kind <= MOUNT_DIR || !path_within(path, mounts->items[i].path)))
        i--;
    return &mounts->items[i];
}

/* A mount point cannot be renamed, so each directory is bound onto itself. */
void mounts_pin(struct mounts *mounts, const char *dir)
{
    const struct mount *outer = mounts_find(mounts, dir);
    size_t outer_len = strlen(outer->path);

    if (outer->kind != MOUNT_WRITE || strlen(dir) == outer_len)
        return;
    char *path = xstrdup(dir);

    for (; strlen(path) > outer_len; *strrchr(path, '/') = '\0')
        mounts_add(mounts, MOUNT_WRITE, RANK_IMPLIED, path, path, NULL);
    free(path);
    mounts_sort(mounts);
}

void mounts_pin_protected(struct mounts *mounts)
{
    struct strings parents = {0};

    for (size_t i = 1; i < mounts->count; i++)
        if (mount_protects(&mounts->items[i]))
            strings_adopt(&parents, path_parent(mounts->items[i].path));
    for (size_t i = 0; i < parents.count; i++)
        if (i == 0 || strcmp(parents.items[i], parents.items[i - 1]) != 0)
            mounts_pin(mounts, parents.items[i]);
    strings_free(&parents);
}

void mounts_mirror(struct mounts *mounts, const char *from, const char *to)
{
    const struct mount *top = mounts_find(mounts, from);
    char *source = path_move(from, top->path, top->source);
    struct mount mirror = {.kind = top->kind, .rank = RANK_ASKED, .mode = S_IFDIR};
    struct mounts both = {0};

    append(&both, strcmp(top->path, from) == 0 ? *top : mirror, to, source);
    free(source);
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];

        if (!path_within(mount->path, to))
            append(&both, *mount, mount->path, mount->source);
        if (mount != top && path_within(mount->path, from)) {
            char *path = path_move(mount->path, from, to);

            append(&both, *mount, path, mount->source);
            free(path);
        }
    }
    mounts_free(mounts);
    *mounts = both;
    mounts_sort(mounts);
}

void mounts_free(struct mounts *mounts)
{
    for (size_t i = 0; i < mounts->count; i++) {
        free(mounts->items[i].path);
        free(mounts->items[i].source);
    }
    free(mounts->items);
    *mounts = (struct mounts){0};
}
