/* Path rules, and paths as text. */
#include "unit.h"

#include "base/path.h"
#include "policy/mounts.h"

/* A rule is written "KIND PATH", after "?" if it is implied and "!" if the user asked for it. */
const char *const mount_kind_names[] = {
    [MOUNT_LINK] = "link",     [MOUNT_DIR] = "dir",       [MOUNT_PROC] = "proc",
    [MOUNT_DEV] = "dev",       [MOUNT_MEMORY] = "memory", [MOUNT_DISK] = "disk",
    [MOUNT_DEVICE] = "device", [MOUNT_WRITE] = "write",   [MOUNT_OVERLAY] = "overlay",
    [MOUNT_READ] = "read",     [MOUNT_HIDE] = "hide",     [MOUNT_SKELETON] = "skeleton",
    [MOUNT_HOME] = "home",     [MOUNT_FILE] = "file",
};

static void add_rule(struct mounts *mounts, const char *rule)
{
    enum rank rank = *rule == '?' ? RANK_IMPLIED : *rule == '!' ? RANK_ASKED : RANK_DEFAULT;
    const char *name = rule + (rank != RANK_DEFAULT), *path = name + strcspn(name, "/");
    size_t kind = 0;

    while (kind + 1 < COUNT(mount_kind_names) &&
           !same(span_of(mount_kind_names[kind]), (struct span){name, (size_t)(path - name) - 1}))
        kind++;
    mounts_add(mounts, (enum mount_kind)kind, rank, path, path, NULL);
}

static struct mounts reduce(const char *text, bool backwards)
{
    struct strings rules = {0};
    struct mounts mounts = {0};

    split(text, &rules);
    add_rule(&mounts, "read /");
    for (size_t i = 0; i < rules.count; i++)
        add_rule(&mounts, rules.items[backwards ? rules.count - 1 - i : i]);
    strings_free(&rules);
    mounts_reduce(&mounts);
    return mounts;
}

/* All but the root. Frees the mounts. */
static void spell(struct mounts *mounts, struct buf *out)
{
    for (size_t i = 1; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];

        buf_printf(out, "%s%s %s", i > 1 ? "|" : "", mount_kind_names[mount->kind], mount->path);
        if (strcmp(mount->path, mount->source) != 0)
            buf_printf(out, "=%s", mount->source);
    }
    mounts_free(mounts);
}

static void reduced(const char *text, struct buf *out)
{
    struct mounts forwards = reduce(text, false), backwards = reduce(text, true);
    struct buf other = {0};

    spell(&forwards, out);
    spell(&backwards, &other);
    expect_text(text, &other, buf_text(out));
}

static void pinned(const char *text, struct buf *out)
{
    struct mounts mounts = reduce(text, false);

    mounts_pin_protected(&mounts);
    spell(&mounts, out);
}

static void mirrored(const char *text, struct buf *out)
{
    struct mounts mounts = reduce(text, false);

    mounts_mirror(&mounts, "/a/s", "/w");
    spell(&mounts, out);
}

static void tidied(const char *path, struct buf *out)
{
    char *tidy = path_tidy("/a/b", path);

    buf_puts(out, tidy);
    free(tidy);
}

static void expect_path(char *actual, const char *expected)
{
    ck_assert_str_eq(actual, expected);
    free(actual);
}

TEST(the_most_specific_rule_wins_in_any_order)
{
    static const struct row rows[] = {
        {"!write /a/b/c|!read /a/b|!write /a", "write /a|read /a/b|write /a/b/c"},
        {"!write /a|!read /a", ""},
        {"!write /a|!hide /a", "hide /a"},
        {"memory /tmp|!write /tmp", "write /tmp"},
        {"!write /a|!write /a/b|!write /a-b|!read /c", "write /a|write /a-b"},
        {"hide /a|hide /a/b", "hide /a"},
    };

    expect_rows(reduced, rows);
}

TEST(only_naming_a_secret_uncovers_it)
{
    static const struct row rows[] = {
        {"hide /h/.ssh|!write /h", "write /h|hide /h/.ssh"},
        {"hide /h/.ssh|!read /h", "hide /h/.ssh"},
        {"hide /h/.ssh|?read /h/.ssh", "hide /h/.ssh"},
        {"hide /h/.ssh|?read /h/.ssh/d", "hide /h/.ssh"},
        {"hide /h/.ssh|!read /h/.ssh", ""},
        {"hide /h/.ssh|!read /h/.ssh/config", "hide /h/.ssh|read /h/.ssh/config"},
        {"memory /tmp|hide /tmp/s|?read /tmp/s/d", "memory /tmp"},
        {"memory /tmp|?read /tmp/h|hide /tmp/h/s", "memory /tmp|read /tmp/h|hide /tmp/h/s"},
    };

    expect_rows(reduced, rows);
}

TEST(an_implied_rule_only_shows_what_a_private_directory_covers)
{
    static const struct row rows[] = {
        {"memory /tmp|?read /tmp/d", "memory /tmp|read /tmp/d"},
        {"memory /tmp|?read /tmp", "memory /tmp"},
        {"!write /a|?read /a/d", "write /a"},
        {"dev /dev|?read /dev/d|?read /dev/shm/d", "dev /dev|read /dev/shm/d"},
        {"memory /run|link /run/l|link /l", "memory /run|link /run/l"},
    };

    expect_rows(reduced, rows);
}

TEST(the_parents_of_a_protected_path_are_pinned)
{
    static const struct row rows[] = {
        {"!write /a|!read /a/b/c/d", "write /a|write /a/b|write /a/b/c|read /a/b/c/d"},
        {"!write /a|hide /a/b/x|hide /a/b/y", "write /a|write /a/b|hide /a/b/x|hide /a/b/y"},
        {"!write /a|hide /a/x", "write /a|hide /a/x"},
        {"hide /a/b/c", NULL},
    };

    expect_rows(pinned, rows);
}

TEST(a_mirror_carries_its_masks_along)
{
    static const struct row rows[] = {
        {"!write /a/s|hide /a/s/k", "write /a/s|hide /a/s/k|write /w=/a/s|hide /w/k=/a/s/k"},
        {"!write /a|hide /a/k|hide /w/old", "write /a|hide /a/k|write /w=/a/s"},
    };

    expect_rows(mirrored, rows);
}

TEST(reducing_gives_each_path_its_most_specific_rule)
{
    static const char *const paths[] = {"/",      "/a",    "/a-", "/a/a",
                                        "/a/a/a", "/a/ab", "/ab", "/ab/a"};
    static const enum mount_kind choices[] = {MOUNT_WRITE, MOUNT_READ, MOUNT_HIDE};

    for (uint64_t round = 0, seed = 1; round < 500; round++) {
        enum mount_kind expected[COUNT(paths)];
        struct mounts mounts = {0};

        /* Parents come first in the table, so a later rule is the more specific. */
        for (size_t i = 0; i < COUNT(paths); i++) {
            enum mount_kind kind = choices[random_below(&seed, COUNT(choices))];

            if (i > 0 && random_below(&seed, 2))
                continue;
            mounts_add(&mounts, kind, RANK_ASKED, paths[i], paths[i], NULL);
            for (size_t j = i; j < COUNT(paths); j++)
                if (path_within(paths[j], paths[i]))
                    expected[j] = kind;
        }
        mounts_reduce(&mounts);
        mounts_pin_protected(&mounts);
        for (size_t i = 0; i < COUNT(paths); i++)
            REQUIRE(mounts_find(&mounts, paths[i])->kind == expected[i]);
        mounts_free(&mounts);
    }
}

TEST(dot_dot_is_folded_only_where_no_symlink_can_be)
{
    static const struct row rows[] = {
        {".", "/a/b"},         {"c//./d/", "/a/b/c/d"}, {"../c", "/a/c"}, {"../../../..", "/"},
        {"c/..", "/a/b/c/.."}, {"/x/../y", NULL},       {"//", "/"},      {"..c", "/a/b/..c"},
    };

    expect_rows(tidied, rows);
}

TEST(paths_are_compared_by_whole_names)
{
    ck_assert(path_within("/a", "/a") && path_within("/a/b", "/a") && path_within("/a", "/"));
    ck_assert(!path_within("/ab", "/a") && !path_within("/a", "/a/b") && !path_within("/", "/a"));
    ck_assert(path_compare("/a", "/a/z") < 0 && path_compare("/a/z", "/a-") < 0);
    ck_assert(path_compare("/é", "/z") > 0 && path_compare("/a", "/a") == 0);
}

TEST(path_helpers_never_double_the_root_slash)
{
    expect_path(path_join("/", "a"), "/a");
    expect_path(path_join("/a", "b"), "/a/b");
    expect_path(path_parent("/a/b"), "/a");
    expect_path(path_parent("/a"), "/");
    expect_path(path_parent("/"), "/");
    expect_path(path_move("/a/b", "/a", "/"), "/b");
    expect_path(path_move("/a", "/", "/w"), "/w/a");
    expect_path(path_move("/", "/", "/w"), "/w");
}
