#include "policy/view.h"

#include "base/alloc.h"
#include "policy/environment.h"
#include "policy/home.h"
#include "policy/project.h"
#include "policy/software.h"
#include "policy/stand_ins.h"

/* A command must not rewrite the policy that its next run will get. */
static bool protect_policy(struct rules *rules, const char *path, struct error *err)
{
    AUTO_RESOLVED struct resolved found = {0};

    if (!rules_resolve(rules, "--policy", path, &found, err))
        return false;
    if (rules->home_source && path_within(found.path, rules->home_source))
        return fail(err, "--policy %s: the command could write to it, in its --home; move it",
                    path);

    enum mount_kind kind = mounts_find(&rules->mounts, found.path)->kind;

    if (found.exists && S_ISREG(found.stat.st_mode) &&
        (kind == MOUNT_WRITE || kind == MOUNT_OVERLAY)) {
        mounts_add(&rules->mounts, MOUNT_READ, RANK_ASKED, found.path, found.path, &found.stat);
        mounts_reduce(&rules->mounts);
    }
    return true;
}

/* Nor may it put a directory of its own where the caller will look for a saved file. */
static bool protect_saved(struct rules *rules, const char *option, const char *path,
                          struct error *err)
{
    AUTO_FREE char *dir = path_parent(path);
    AUTO_RESOLVED struct resolved found = {0};

    if (!rules_resolve(rules, option, dir, &found, err))
        return false;
    if (found.exists || (rules->scratch && path_within(rules->scratch, found.path)))
        mounts_pin(&rules->mounts, found.path);
    return true;
}

static bool protect_own_files(struct rules *rules, struct error *err)
{
    const struct policy *policy = rules->policy;

    for (size_t i = 0; i < policy->call.policy_files.count; i++)
        if (!protect_policy(rules, policy->call.policy_files.items[i], err))
            return false;
    if (policy->result && !protect_saved(rules, "--result", policy->result, err))
        return false;
    if (policy->save_changes && !protect_saved(rules, "--save-changes", policy->save_changes, err))
        return false;
    return !policy->save_output || protect_saved(rules, "--save-output", policy->save_output, err);
}

static bool add_skeleton_entry(struct rules *rules, const char *path, struct mounts *entries)
{
    AUTO_RESOLVED struct resolved found = {0};

    if (strcmp(mounts_find(&rules->mounts, path)->path, path) == 0)
        return true;
    bool resolved = rules->host->resolve(path, &found);

    if (found.links.count > 0)
        mounts_add(entries, MOUNT_LINK, RANK_DEFAULT, path, found.targets.items[0], NULL);
    else if (!resolved)
        return path_is_missing(errno) || errno == EACCES;
    else if (found.exists && (S_ISDIR(found.stat.st_mode) || S_ISREG(found.stat.st_mode)))
        mounts_add(entries, MOUNT_READ, RANK_DEFAULT, path, path, &found.stat);
    return true;
}

/* Nothing can be made in a read-only directory, so it is rebuilt from its entries, in a tmpfs. */
static bool add_skeleton(struct rules *rules, const char *dir, struct error *err)
{
    struct mounts *mounts = &rules->mounts;
    struct mount *outer = &mounts->items[mounts_find(mounts, dir) - mounts->items];
    AUTO_STRINGS struct strings names = {0};
    AUTO(mounts_free) struct mounts entries = {0};

    if (strcmp(outer->path, dir) == 0)
        outer->kind = MOUNT_SKELETON;
    else
        mounts_add(mounts, MOUNT_SKELETON, RANK_DEFAULT, dir, dir, NULL);
    mounts_sort(mounts);
    if (!rules->host->list(dir, &names))
        return fail_errno(err, "cannot list %s", dir);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(dir, names.items[i]);

        if (!add_skeleton_entry(rules, path, &entries))
            return fail_errno(err, "cannot list %s", dir);
    }
    mounts_merge(mounts, &entries);
    return true;
}

/* Sees to it that a missing mount point can be made, and that it is not made on the host. */
static bool make_room(struct rules *rules, const struct resolved *place, struct error *err)
{
    AUTO_FREE char *parent = xstrndup(place->path, place->existing);
    const struct mount *outer = mounts_find(&rules->mounts, parent);

    if (!place->exists && outer->kind == MOUNT_WRITE)
        return fail(err, "%s would have to be made in the writable %s; make it first", place->path,
                    outer->path);
    return place->exists || outer->kind != MOUNT_READ || add_skeleton(rules, parent, err);
}

/* A small container may lack /run or /var/tmp. */
static bool make_room_for_private(struct rules *rules, struct error *err)
{
    AUTO_STRINGS struct strings missing = {0};

    FOR_EACH_MOUNT (mount, &rules->mounts)
        if (mount_kinds[mount->kind].is_private && mount->mode == 0)
            strings_add(&missing, mount->path);
    for (size_t i = 0; i < missing.count; i++) {
        AUTO_RESOLVED struct resolved place = {0};

        if (!rules->host->resolve(missing.items[i], &place))
            return fail_errno(err, "%s", missing.items[i]);
        if (!make_room(rules, &place, err))
            return false;
    }
    return true;
}

static bool has_rule_within(const struct mounts *mounts, const char *dir)
{
    FOR_EACH_MOUNT (mount, mounts)
        if (path_within(mount->path, dir))
            return true;
    return false;
}

static bool check_libraries(const struct rules *rules, struct error *err)
{
    static const char *const dirs[] = {"/lib", "/lib64"};

    for (size_t i = 0; rules->mounts.items->kind == MOUNT_HIDE && i < COUNT(dirs); i++) {
        AUTO_RESOLVED struct resolved found = {0};

        if (rules->host->resolve(dirs[i], &found) && found.exists &&
            !has_rule_within(&rules->mounts, dirs[i]))
            return fail(err,
                        "--hide /: no program can start without the system's libraries; "
                        "show them too, with --read %s",
                        dirs[i]);
    }
    return true;
}

static bool move_scratch(struct view *view, struct rules *rules, struct error *err)
{
    const char *asked = rules->policy->scratch_at;
    AUTO_RESOLVED struct resolved place = {0};
    struct rules unmoved = *rules;

    unmoved.scratch = NULL;
    if (!rules_resolve(&unmoved, "--scratch-at", asked, &place, err))
        return false;
    if (strcmp(place.path, "/") == 0 || path_within(place.path, "/proc") ||
        path_within(place.path, "/dev") || (place.exists && !S_ISDIR(place.stat.st_mode)))
        return fail(err,
                    "--scratch-at %s: name a directory outside /proc and /dev, like /workspace",
                    asked);
    if (strcmp(place.path, view->scratch) == 0)
        return true;
    if (!make_room(rules, &place, err))
        return fail(err, "--scratch-at %s: %s", asked, err->text);
    mounts_mirror(&rules->mounts, view->scratch, place.path);
    for (size_t i = 0; i < rules->sockets.count; i++)
        if (path_within(rules->sockets.items[i], view->scratch))
            strings_adopt(&view->sockets,
                          path_move(rules->sockets.items[i], view->scratch, place.path));
    free(view->scratch);
    view->scratch = xstrdup(place.path);
    return true;
}

static bool choose_workdir(struct view *view, const struct rules *rules, struct error *err)
{
    const char *dir = rules->policy->chdir;

    if (!dir)
        dir = rules->scratch ? view->scratch : rules->caller->cwd;
    if (dir && dir == rules->caller->cwd && policy_is_narrowed(rules->policy) &&
        rules_holds_home(rules, dir))
        dir = view->home;
    if (!dir)
        return fail(
            err, "the working directory is gone; change to another, or give --chdir or --scratch");
    view->workdir = dir[0] == '~' ? xasprintf("%s%s", view->home, dir + 1) : xstrdup(dir);
    return true;
}

static bool is_writable_in_home(const struct rules *rules, const char *name)
{
    AUTO_FREE char *path = path_join(rules->home, name);
    AUTO_RESOLVED struct resolved found = {0};

    if (rules->homes.count > 0 &&
        mounts_find(&rules->mounts, rules->homes.items->path)->kind == MOUNT_HOME)
        return true;
    if (!rules->host->resolve(path, &found))
        return false;
    const struct mount_traits *traits = &mount_kinds[mounts_find(&rules->mounts, found.path)->kind];

    return traits->writable && traits->shows_host;
}

static void list_protected(struct view *view, const struct rules *rules)
{
    FOR_EACH_MOUNT (mount, &rules->mounts)
        if (mount_kinds[mount->kind].protects)
            strings_add(&view->guarded, mount->path);
    /* Another rule may have uncovered what an alias leads to. */
    FOR_EACH_MOUNT (alias, &rules->aliases)
        if (mounts_find(&rules->mounts, alias->source)->kind == MOUNT_HIDE)
            mounts_add(&view->aliases, MOUNT_HIDE, alias->rank, alias->path, alias->source, NULL);
}

static bool gather(struct rules *rules, struct error *err)
{
    environment_build(&(struct environment){0}, rules->policy, &rules->policy->env,
                      rules->caller->variables, &rules->variables);
    if (!rules_find_writable(rules, err) || !rules_add_defaults(rules, err))
        return false;
    if (!home_add(rules, err) || !rules_add_options(rules, err) || !project_add(rules, err))
        return false;
    software_add(rules);
    stand_ins_add(rules);
    return home_finish(rules, err);
}

/* Hands over what the launch needs. */
static void take(struct view *view, struct rules *rules)
{
    strings_extend(&view->writable, &rules->writable);
    strings_extend(&view->sockets, &rules->sockets);
    strings_extend(&view->to_make, &rules->to_make);
    strings_keep_last(&view->to_make, '\0');
    strings_extend(&view->stand_ins, &rules->stand_ins);
    view->project = rules->policy->project ? xstrdup(rules->scratch) : NULL;
    view->mounts = rules->mounts;
    view->home_source = rules->home_source;
    view->gitconfig = rules->gitconfig;
    rules->mounts = (struct mounts){0};
    rules->home_source = rules->gitconfig = NULL;
}

bool view_plan(struct view *view, const struct policy *policy, const struct caller *caller,
               const struct host *host, struct error *err)
{
    AUTO(rules_free) struct rules rules = {.policy = policy, .caller = caller, .host = host};

    *view = (struct view){0};
    if (!gather(&rules, err))
        return false;
    FOR_EACH_MOUNT (rule, &rules.mounts)
        if (rule->rank == RANK_ASKED || rule->kind == MOUNT_HIDE)
            mounts_add(&view->overriding, rule->kind, rule->rank, rule->path, rule->source, NULL);
    mounts_reduce(&rules.mounts);
    view->cache_is_writable = is_writable_in_home(&rules, ".cache");
    view->npm_is_writable = view->cache_is_writable && is_writable_in_home(&rules, ".npm");
    if (!check_libraries(&rules, err) || !protect_own_files(&rules, err))
        return false;
    mounts_pin_protected(&rules.mounts);
    list_protected(view, &rules);
    if (!make_room_for_private(&rules, err))
        return false;

    view->scratch = xstrdup(rules.scratch ? rules.scratch : "/var/tmp");
    view->home = xstrdup(rules.home);
    if (policy->scratch_at && !move_scratch(view, &rules, err))
        return false;
    if (!home_check_room(&rules, err) || !choose_workdir(view, &rules, err))
        return false;
    take(view, &rules);
    return true;
}

void view_free(struct view *view)
{
    mounts_free(&view->mounts);
    mounts_free(&view->aliases);
    mounts_free(&view->overriding);
    strings_free(&view->writable);
    strings_free(&view->guarded);
    strings_free(&view->sockets);
    free(view->scratch);
    free(view->workdir);
    free(view->home);
    free(view->project);
    free(view->home_source);
    free(view->gitconfig);
    strings_free(&view->to_make);
    strings_free(&view->stand_ins);
    *view = (struct view){0};
}
