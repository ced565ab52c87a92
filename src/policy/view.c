#include "policy/view.h"

#include "base/alloc.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A command must not rewrite the policy that its next run will get. */
static bool protect_policy(struct rules *rules, struct error *err)
{
    const char *path = rules->policy->call.policy;
    struct resolved found;

    if (!path)
        return true;
    bool ok = rules_resolve(rules, "--policy", path, &found, err);

    if (ok && found.exists && S_ISREG(found.stat.st_mode)) {
        enum mount_kind kind = mounts_find(&rules->mounts, found.path)->kind;

        if (kind == MOUNT_WRITE || kind == MOUNT_OVERLAY) {
            mounts_add(&rules->mounts, MOUNT_READ, RANK_ASKED, found.path, found.path, &found.stat);
            mounts_reduce(&rules->mounts);
        }
    }
    resolved_free(&found);
    return ok;
}

/* Nor may it put a directory of its own where the caller will look for a saved file. */
static bool protect_saved(struct rules *rules, const char *option, const char *path,
                          struct error *err)
{
    struct resolved found;

    if (!path)
        return true;
    char *dir = path_parent(path);
    bool ok = rules_resolve(rules, option, dir, &found, err);

    if (ok && found.exists)
        mounts_pin(&rules->mounts, found.path);
    resolved_free(&found);
    free(dir);
    return ok;
}

static bool frame_entry(struct mounts *mounts, const char *path)
{
    char target[PATH_MAX];
    struct stat found;

    if (strcmp(mounts_find(mounts, path)->path, path) == 0)
        return true;
    if (lstat(path, &found) < 0)
        return path_is_unreachable(errno);
    if (S_ISLNK(found.st_mode)) {
        ssize_t len = readlink(path, target, sizeof(target) - 1);

        if (len < 0)
            return false;
        target[len] = '\0';
        mounts_add(mounts, MOUNT_LINK, RANK_DEFAULT, path, target, NULL);
    } else if (S_ISDIR(found.st_mode) || S_ISREG(found.st_mode)) {
        mounts_add(mounts, MOUNT_READ, RANK_DEFAULT, path, path, &found);
    }
    mounts_sort(mounts);
    return true;
}

/* Nothing can be made in a read-only directory, so it is rebuilt from its entries. */
static bool frame(struct mounts *mounts, const char *dir, struct error *err)
{
    size_t outer = (size_t)(mounts_find(mounts, dir) - mounts->items);
    int fd = dir_open(AT_FDCWD, dir);
    struct dir_reader reader;
    bool ok = fd >= 0;

    if (strcmp(mounts->items[outer].path, dir) == 0)
        mounts->items[outer].kind = MOUNT_SKELETON;
    else
        mounts_add(mounts, MOUNT_SKELETON, RANK_DEFAULT, dir, dir, NULL);
    mounts_sort(mounts);
    dir_start(&reader, fd);
    for (const char *name; ok && (name = dir_next(&reader));) {
        char *path = path_join(dir, name);

        ok = frame_entry(mounts, path);
        free(path);
    }
    fd_close(&fd);
    return (ok && !reader.failed) || fail_errno(err, "cannot list %s", dir);
}

/* Sees to it that bwrap can make a mount point, and that it makes none on the host. */
static bool make_room(struct mounts *mounts, const struct resolved *place, struct error *err)
{
    char *parent = xstrndup(place->path, place->existing);
    const struct mount *outer = mounts_find(mounts, parent);
    bool ok = true;

    if (!place->exists && outer->kind == MOUNT_READ)
        ok = frame(mounts, parent, err);
    else if (!place->exists && outer->kind == MOUNT_WRITE)
        ok = fail(err, "%s would have to be made in the writable %s; make it first", place->path,
                  outer->path);
    free(parent);
    return ok;
}

/* A small container may lack /run or /var/tmp. */
static bool make_room_for_private(struct mounts *mounts, struct error *err)
{
    struct strings missing = {0};
    bool ok = true;

    for (size_t i = 0; i < mounts->count; i++)
        if (mounts->items[i].kind >= MOUNT_PROC && mounts->items[i].kind <= MOUNT_DISK &&
            mounts->items[i].mode == 0)
            strings_add(&missing, mounts->items[i].path);
    for (size_t i = 0; ok && i < missing.count; i++) {
        struct resolved place;

        ok = (resolve(missing.items[i], &place) || fail_errno(err, "%s", missing.items[i])) &&
             make_room(mounts, &place, err);
        resolved_free(&place);
    }
    strings_free(&missing);
    return ok;
}

static bool move_scratch(struct view *view, struct rules *rules, struct error *err)
{
    const struct rules unmoved = {
        .policy = rules->policy, .caller = rules->caller, .writable = rules->writable};
    const char *asked = rules->policy->scratch_at;
    struct resolved place;
    bool ok = rules_resolve(&unmoved, "--scratch-at", asked, &place, err);

    if (ok && (strcmp(place.path, "/") == 0 || path_within(place.path, "/proc") ||
               path_within(place.path, "/dev") || (place.exists && !S_ISDIR(place.stat.st_mode))))
        ok = fail(err, "--scratch-at %s: name a directory outside /proc and /dev, like /workspace",
                  asked);
    if (ok && strcmp(place.path, view->scratch) != 0) {
        ok = make_room(&rules->mounts, &place, err) ||
             fail(err, "--scratch-at %s: %s", asked, err->text);
        mounts_mirror(&rules->mounts, view->scratch, place.path);
        for (size_t i = 0; i < rules->sockets.count; i++)
            if (path_within(rules->sockets.items[i], view->scratch))
                strings_adopt(&view->sockets,
                              path_move(rules->sockets.items[i], view->scratch, place.path));
        free(view->scratch);
        view->scratch = xstrdup(place.path);
    }
    resolved_free(&place);
    return ok;
}

static bool choose_workdir(struct view *view, const struct rules *rules, struct error *err)
{
    const char *dir = rules->policy->chdir;

    if (!dir)
        dir = rules->scratch ? view->scratch : rules->caller->cwd;
    if (!dir)
        return fail(
            err, "the working directory is gone; change to another, or give --chdir or --scratch");
    view->workdir = caller_expand(rules->caller, dir);
    return true;
}

static bool cache_is_writable(const struct rules *rules, const char *name)
{
    char *cache = path_join(rules->caller->home, name);
    struct resolved found;
    bool writable = resolve(cache, &found);

    if (writable) {
        const struct mount *mount = mounts_find(&rules->mounts, found.path);

        writable = mount_is_writable(mount) && mount_shows_host(mount);
    }
    resolved_free(&found);
    free(cache);
    return writable;
}

static void list_protected(struct view *view, const struct rules *rules)
{
    for (size_t i = 0; i < rules->mounts.count; i++)
        if (mount_protects(&rules->mounts.items[i]))
            strings_add(&view->guarded, rules->mounts.items[i].path);
    for (size_t i = 0; i < rules->aliases.count; i++) {
        const struct mount *alias = &rules->aliases.items[i];

        /* Another rule may have uncovered it. */
        if (mounts_find(&rules->mounts, alias->source)->kind == MOUNT_HIDE)
            mounts_add(&view->aliases, MOUNT_HIDE, alias->rank, alias->path, alias->source, NULL);
    }
}

bool view_plan(struct view *view, const struct policy *policy, const struct caller *caller,
               const struct surroundings *surroundings, struct error *err)
{
    struct rules rules;
    bool ok = rules_gather(&rules, policy, caller, surroundings, err);

    *view = (struct view){.scratch = xstrdup(rules.scratch ? rules.scratch : "/var/tmp")};
    if (ok) {
        mounts_reduce(&rules.mounts);
        view->cache_is_writable = cache_is_writable(&rules, ".cache");
        view->npm_is_writable = view->cache_is_writable && cache_is_writable(&rules, ".npm");
        ok = protect_policy(&rules, err) &&
             protect_saved(&rules, "--result", policy->result, err) &&
             protect_saved(&rules, "--save-output", policy->save_output, err);
        mounts_pin_protected(&rules.mounts);
        list_protected(view, &rules);
    }
    ok = ok && make_room_for_private(&rules.mounts, err) &&
         (!policy->scratch_at || move_scratch(view, &rules, err)) &&
         choose_workdir(view, &rules, err);
    if (ok && rules.scratch_is_missing)
        view->missing_scratch = xstrdup(rules.scratch);
    strings_extend(&view->writable, &rules.writable);
    strings_extend(&view->sockets, &rules.sockets);
    view->mounts = rules.mounts;
    rules.mounts = (struct mounts){0};
    rules_free(&rules);
    return ok;
}

void view_free(struct view *view)
{
    mounts_free(&view->mounts);
    mounts_free(&view->aliases);
    strings_free(&view->writable);
    strings_free(&view->guarded);
    strings_free(&view->sockets);
    free(view->scratch);
    free(view->workdir);
    free(view->missing_scratch);
    *view = (struct view){0};
}
