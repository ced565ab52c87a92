#include "policy/home.h"

#include "base/alloc.h"
#include "policy/software.h"
#include "proto/tempdir.h"

#include <errno.h>

#define SPARE_HOME "/home/sandbox"
#define LARGEST_GITCONFIG MIB

/* Where these lie outside the home, they get a directory of it, so that they can be written. */
static const struct {
    const char *variable, *usual;
} tool_homes[] = {{"GOPATH", "go"}, {"CARGO_HOME", ".cargo"}};

static void add_mount(struct rules *rules, const struct resolved *place, const char *source)
{
    const struct stat *found = place->exists ? &place->stat : NULL;

    mounts_add(&rules->mounts, MOUNT_HOME, RANK_DEFAULT, place->path, source, found);
    mounts_add(&rules->homes, MOUNT_HOME, RANK_DEFAULT, place->path, source, found);
    mounts_sort(&rules->homes);
    strings_add(&rules->to_make, source);
    rules_add_links(rules, RANK_IMPLIED, place);
}

static bool is_the_kernels(const char *path)
{
    return path_within(path, "/proc") ||
           (path_within(path, "/dev") && !starts_with(path, "/dev/shm/"));
}

/* `source` is NULL if the home stays the host's. */
static bool cover(struct rules *rules, const char *path, const char *source, struct error *err)
{
    AUTO_RESOLVED struct resolved real = {0};

    /* The command could not get past a locked directory either. */
    if (!rules->host->resolve(path, &real))
        return !source || errno == EACCES || path_is_missing(errno) ||
               fail_errno(err, "cannot cover the home %s", path);
    if (strings_has(&rules->real_homes, real.path))
        return true;
    strings_add(&rules->real_homes, real.path);
    if (!source || !real.exists || !S_ISDIR(real.stat.st_mode) || strcmp(real.path, "/") == 0 ||
        software_has(real.path) || is_the_kernels(real.path))
        return true;
    add_mount(rules, &real, source);
    if (!rules->home)
        rules->home = xstrdup(path);
    return true;
}

static bool is_in_a_home(const struct rules *rules, const char *path)
{
    FOR_EACH_MOUNT (home, &rules->homes)
        if (path_within(path, home->path))
            return true;
    return false;
}

static void add_tool_home(struct rules *rules, const char *variable, const char *usual,
                          const char *home_source)
{
    AUTO_FREE char *inside = path_join(rules->home, usual);
    AUTO_FREE char *source = path_join(home_source, usual);
    AUTO_STRINGS struct strings paths = {0};
    AUTO_RESOLVED struct resolved place = {0};
    AUTO_RESOLVED struct resolved kept = {0};
    struct error unused;

    /* Even the usual place may be a symlink that leads out of the home. */
    rules_paths_in(rules, variable, &paths);
    strings_add(&paths, inside);
    if (!rules_resolve(rules, variable, paths.items[0], &place, &unused))
        return;
    if (is_in_a_home(rules, place.path) || path_within_any(place.path, &rules->writable))
        return;
    if (rules_holds_home(rules, place.path) || software_lies_in(place.path) ||
        is_the_kernels(place.path) || (place.exists && !S_ISDIR(place.stat.st_mode)))
        return;
    if (rules->host->resolve(source, &kept) && kept.links.count == 0 &&
        (!kept.exists || S_ISDIR(kept.stat.st_mode)))
        add_mount(rules, &place, source);
}

/* Leaves `*source` NULL for the host's home. */
static bool find_source(const struct rules *rules, char **source, struct error *err)
{
    const char *asked = rules->policy->home;
    AUTO_RESOLVED struct resolved kept = {0};

    if (policy_home(rules->policy) == HOME_PRIVATE)
        *source = path_join(rules->host->temp, TEMP_HOME);
    if (policy_home(rules->policy) != HOME_KEPT)
        return true;
    if (!rules_resolve(rules, "--home", asked, &kept, err))
        return false;
    if ((kept.exists && !S_ISDIR(kept.stat.st_mode)) || is_the_kernels(kept.path))
        return fail(err,
                    "--home %s: not a directory for files; name one, or one that is to be made",
                    asked);
    *source = xstrdup(kept.path);
    return true;
}

bool home_add(struct rules *rules, struct error *err)
{
    const struct caller *caller = rules->caller;
    AUTO_RESOLVED struct resolved spare = {0};

    if (!find_source(rules, &rules->home_source, err))
        return false;

    const char *source = rules->home_source;

    if (!cover(rules, caller->home, source, err))
        return false;
    if (caller->account_home && !cover(rules, caller->account_home, source, err))
        return false;
    if (!source) {
        rules->home = xstrdup(caller->home);
        return true;
    }
    if (policy_home(rules->policy) == HOME_KEPT && rules_holds_home(rules, source))
        return fail(err,
                    "--home %s: that is your real home, or holds it; name a directory for the "
                    "sandbox alone, like ~/.cache/sbxrun-home",
                    rules->policy->home);
    if (!rules->home) {
        if (!rules->host->resolve(SPARE_HOME, &spare))
            return fail_errno(err, "cannot make the home " SPARE_HOME);
        add_mount(rules, &spare, source);
        rules->home = xstrdup(SPARE_HOME);
    }
    for (size_t i = 0; i < COUNT(tool_homes); i++)
        add_tool_home(rules, tool_homes[i].variable, tool_homes[i].usual, source);
    return true;
}

static bool is_hidden(const struct rules *rules, const char *path)
{
    FOR_EACH_MOUNT (rule, &rules->mounts)
        if (rule->kind == MOUNT_HIDE && path_within(path, rule->path))
            return true;
    return false;
}

static void read_gitconfig(struct rules *rules, const char *name)
{
    AUTO_FREE char *path = path_join(rules->caller->home, name);
    AUTO_RESOLVED struct resolved found = {0};
    AUTO_BUF struct buf text = {0};

    if (!rules->gitconfig && rules_find(rules, path, &found) && !is_hidden(rules, found.path) &&
        rules->host->read(found.path, LARGEST_GITCONFIG, &text))
        rules->gitconfig = xstrdup(buf_text(&text));
}

/* A rule protects a path under its own name, and a kept home shows it under another. */
static bool check_kept(const struct rules *rules, const char *kept, struct error *err)
{
    FOR_EACH_MOUNT (rule, &rules->mounts)
        if (mount_kinds[rule->kind].protects && rule->rank != RANK_IMPLIED &&
            path_within(rule->path, kept))
            return fail(err,
                        "--home %s: it holds %s, which would lose its protection there; name a "
                        "directory for the sandbox alone",
                        rules->policy->home, rule->path);
    return true;
}

bool home_finish(struct rules *rules, struct error *err)
{
    if (policy_home(rules->policy) == HOME_HOST)
        return true;
    read_gitconfig(rules, ".gitconfig");
    read_gitconfig(rules, ".config/git/config");
    return policy_home(rules->policy) != HOME_KEPT || check_kept(rules, rules->home_source, err);
}

bool home_check_room(const struct rules *rules, struct error *err)
{
    FOR_EACH_MOUNT (mount, &rules->mounts) {
        AUTO_FREE char *parent = path_parent(mount->path);
        const struct mount *outer = mounts_find(&rules->mounts, parent);

        if (outer->kind != MOUNT_HOME || mount->kind == MOUNT_LINK ||
            !rules_is_obstructed(rules, mount->path, mount->mode ? mount->mode : S_IFDIR))
            continue;

        AUTO_FREE char *place = path_move(mount->path, outer->path, outer->source);

        return fail(err,
                    "--home %s: %s cannot be shown, since a symlink or file is in the way at %s or "
                    "above it; remove that",
                    rules->policy->home, mount->path, place);
    }
    return true;
}
