#include "policy/mounts.h"

#include "base/alloc.h"
#include "base/path.h"
#include "base/strings.h"
#include "proto/tempdir.h"

/* clang-format off */
const struct mount_traits mount_kinds[] = {
    /*                  strength  mount  host   writable  protects  private  in memory */
    [MOUNT_LINK]     = {0,        false, false, false,    false,    false,   false},
    [MOUNT_DIR]      = {1,        false, false, false,    false,    false,   false},
    [MOUNT_PROC]     = {2,        true,  false, true,     false,    true,    false},
    [MOUNT_DEV]      = {3,        true,  false, true,     false,    true,    true},
    [MOUNT_MEMORY]   = {4,        true,  false, true,     false,    true,    true},
    [MOUNT_DISK]     = {5,        true,  false, true,     false,    true,    false},
    [MOUNT_HOME]     = {6,        true,  false, true,     false,    true,    false},
    [MOUNT_DEVICE]   = {7,        true,  true,  true,     false,    false,   false},
    [MOUNT_WRITE]    = {8,        true,  true,  true,     false,    false,   false},
    [MOUNT_OVERLAY]  = {9,        true,  true,  true,     true,     false,   false},
    [MOUNT_READ]     = {10,       true,  true,  false,    true,     false,   false},
    [MOUNT_FILE]     = {11,       true,  false, false,    true,     false,   false},
    [MOUNT_HIDE]     = {12,       true,  false, false,    true,     false,   false},
    [MOUNT_SKELETON] = {13,       true,  false, false,    false,    true,    false},
};
/* clang-format on */

static void append(struct mounts *mounts, struct mount mount, const char *path, const char *source)
{
    mount.path = xstrdup(path);
    mount.source = xstrdup(source);
    mounts->items = xgrow(mounts->items, mounts->count, sizeof(*mounts->items));
    mounts->items[mounts->count++] = mount;
}

struct mount *mounts_add(struct mounts *mounts, enum mount_kind kind, enum rank rank,
                         const char *path, const char *source, const struct stat *found)
{
    struct mount mount = {.kind = kind, .rank = rank};

    if (found) {
        mount.mode = found->st_mode;
        mount.device = found->st_dev;
        mount.inode = found->st_ino;
    }
    append(mounts, mount, path, source);
    return &mounts->items[mounts->count - 1];
}

/* For one path, the winner comes first. */
static int compare(const void *left, const void *right)
{
    const struct mount *a = left, *b = right;
    int order = path_compare(a->path, b->path);

    if (order != 0)
        return order;
    if (a->rank != b->rank)
        return (int)b->rank - (int)a->rank;
    return mount_kinds[b->kind].strength - mount_kinds[a->kind].strength;
}

void mounts_sort(struct mounts *mounts)
{
    if (mounts->count > 1)
        qsort(mounts->items, mounts->count, sizeof(*mounts->items), compare);
}

bool mount_is_pin(const struct mount *mount)
{
    return mount->kind == MOUNT_WRITE && mount->rank == RANK_IMPLIED;
}

char *mount_mask_name(const struct mount *mount, bool is_dir)
{
    if (is_dir || !mount->stand_in)
        return xstrdup(is_dir ? TEMP_EMPTY_DIR : TEMP_EMPTY_FILE);
    return xasprintf(TEMP_STAND_IN, mount->stand_in);
}

bool mount_has_children(const struct mounts *mounts, const struct mount *mount)
{
    return mount + 1 < mounts->items + mounts->count && path_within(mount[1].path, mount->path);
}

/* Whether the host's file at `path` is out of sight only because a private directory covers it. */
static bool is_covered(const char *path, const struct mount *outer)
{
    if (outer->kind == MOUNT_DEV)
        return starts_with(path, "/dev/shm/");
    return mount_kinds[outer->kind].is_private && outer->kind != MOUNT_PROC;
}

/* Whether a rule has any effect beneath the rule `outer`. */
static bool matters(const struct mount *rule, const struct mount *outer)
{
    if (rule->kind == MOUNT_FILE)
        return outer->kind == MOUNT_READ || is_covered(rule->path, outer);
    if (rule->rank == RANK_GUARD)
        return outer->kind == MOUNT_WRITE || outer->kind == MOUNT_OVERLAY;
    if (rule->rank == RANK_IMPLIED)
        return is_covered(rule->path, outer);
    if (rule->kind == MOUNT_LINK)
        return is_covered(rule->path, outer) || outer->kind == MOUNT_HIDE;
    if (rule->kind == MOUNT_HIDE)
        return outer->kind != MOUNT_HIDE;
    return !mount_kinds[rule->kind].shows_host || rule->kind != outer->kind;
}

/* A hidden path inside a private directory needs no mask, since the host's file does not show. */
static bool needs_mount(const struct mount *rule, const struct mount *outer)
{
    return rule->kind != MOUNT_HIDE || mount_kinds[outer->kind].shows_host ||
           outer->kind == MOUNT_PROC;
}

void mounts_reduce(struct mounts *mounts)
{
    /* The rules that the present one lies beneath, outermost first. */
    AUTO_FREE const struct mount **open = xcalloc(mounts->count, sizeof(const struct mount *));
    struct mounts reduced = {0};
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
            append(&reduced, *rule, rule->path, rule->source);
        /* Even without a mask, a hiding rule must stop implied rules from showing its contents. */
        if (mount_kinds[rule->kind].is_mount)
            open[depth++] = rule;
    }
    mounts_free(mounts);
    *mounts = reduced;
}

static int compare_path(const void *path, const void *mount)
{
    return path_compare(path, ((const struct mount *)mount)->path);
}

const struct mount *mounts_find(const struct mounts *mounts, const char *path)
{
    AUTO_FREE char *dir = xstrdup(path);

    for (char *end = dir + strlen(dir); end && end > dir; end = strrchr(dir, '/')) {
        *end = '\0';
        const struct mount *found =
            bsearch(dir, mounts->items, mounts->count, sizeof(*found), compare_path);

        if (found && mount_kinds[found->kind].is_mount)
            return found;
    }
    return mounts->items;
}

void mounts_merge(struct mounts *mounts, struct mounts *more)
{
    mounts_sort(more);
    FOR_EACH_MOUNT (mount, more)
        if (mount == more->items || strcmp(mount->path, mount[-1].path) != 0)
            append(mounts, *mount, mount->path, mount->source);
    mounts_free(more);
    mounts_sort(mounts);
}

/* A mount point cannot be renamed, so each directory is bound onto itself. */
static void add_pins(const struct mounts *mounts, const char *dir, struct mounts *pins)
{
    const struct mount *outer = mounts_find(mounts, dir);
    size_t outer_len = strlen(outer->path);
    AUTO_FREE char *path = xstrdup(dir);

    for (; outer->kind == MOUNT_WRITE && strlen(path) > outer_len; *strrchr(path, '/') = '\0')
        mounts_add(pins, MOUNT_WRITE, RANK_IMPLIED, path, path, NULL);
}

void mounts_pin(struct mounts *mounts, const char *dir)
{
    struct mounts pins = {0};

    add_pins(mounts, dir, &pins);
    mounts_merge(mounts, &pins);
}

void mounts_pin_protected(struct mounts *mounts)
{
    struct mounts pins = {0};

    for (size_t i = 1; i < mounts->count; i++) {
        AUTO_FREE char *parent = path_parent(mounts->items[i].path);

        if (mount_kinds[mounts->items[i].kind].protects)
            add_pins(mounts, parent, &pins);
    }
    mounts_merge(mounts, &pins);
}

void mounts_mirror(struct mounts *mounts, const char *from, const char *to)
{
    const struct mount *top = mounts_find(mounts, from);
    AUTO_FREE char *source = path_move(from, top->path, top->source);
    struct mount mirror = {.kind = top->kind, .rank = RANK_ASKED, .mode = S_IFDIR};
    struct mounts both = {0};

    append(&both, strcmp(top->path, from) == 0 ? *top : mirror, to, source);
    FOR_EACH_MOUNT (mount, mounts) {
        if (!path_within(mount->path, to))
            append(&both, *mount, mount->path, mount->source);
        if (mount != top && path_within(mount->path, from)) {
            AUTO_FREE char *path = path_move(mount->path, from, to);

            append(&both, *mount, path, mount->source);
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
