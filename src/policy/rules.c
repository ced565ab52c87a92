#include "policy/rules.h"

#include "base/alloc.h"
#include "policy/secrets.h"
#include "proto/tempdir.h"

/* As it was given, or NULL. */
static const char *asked_scratch(const struct rules *rules)
{
    if (!rules->policy->scratch && rules->policy->project)
        return rules->caller->cwd;
    return rules->policy->scratch;
}

static const char *scratch_option(const struct rules *rules)
{
    return rules->policy->scratch ? "--scratch" : "--project";
}

char *rules_on_host(const struct rules *rules, const char *path)
{
    AUTO_FREE char *full = caller_expand(rules->caller, path);

    if (!rules->scratch || !rules->policy->scratch_at)
        return xstrdup(full);
    AUTO_FREE char *given = caller_expand(rules->caller, asked_scratch(rules));
    AUTO_FREE char *at = caller_expand(rules->caller, rules->policy->scratch_at);

    if (strcmp(at, "/") == 0 || !path_within(full, at) || path_within(full, given) ||
        path_within(full, rules->scratch))
        return xstrdup(full);
    return path_move(full, at, rules->scratch);
}

/* After a failure errno says why the path did not resolve, or is 0 if it did. */
bool rules_resolve(const struct rules *rules, const char *option, const char *path,
                   struct resolved *found, struct error *err)
{
    AUTO_FREE char *full = rules_on_host(rules, path);

    if (!rules->host->resolve(full, found)) {
        error_set_errno(err, "%s %s", option, path);
        if (errno == EACCES && rules->caller->uid == 0)
            error_set(err, "%s; root has no capabilities inside, so open the way with chmod o+x",
                      err->text);
        return false;
    }
    errno = 0;
    if (!resolved_is_trusted(found, &rules->writable, err))
        return fail(err, "%s %s: %s", option, path, err->text);
    return true;
}

bool rules_find(const struct rules *rules, const char *path, struct resolved *found)
{
    struct error unused;

    return rules->host->resolve(path, found) && found->exists &&
           resolved_is_trusted(found, &rules->writable, &unused);
}

bool rules_holds_home(const struct rules *rules, const char *path)
{
    for (size_t i = 0; i < rules->real_homes.count; i++)
        if (path_within(rules->real_homes.items[i], path))
            return true;
    return false;
}

bool rules_is_obstructed(const struct rules *rules, const char *path, mode_t mode)
{
    const struct mount *home = NULL;
    AUTO_RESOLVED struct resolved place = {0};

    /* They are sorted, so the last that holds the path is the closest. */
    FOR_EACH_MOUNT (each, &rules->homes)
        if (path_within(path, each->path) && strcmp(path, each->path) != 0)
            home = each;
    if (!home || policy_home(rules->policy) != HOME_KEPT)
        return false;

    AUTO_FREE char *on_host = path_move(path, home->path, home->source);

    if (!rules->host->resolve(on_host, &place) || place.links.count > 0)
        return true;
    if (place.exists)
        return S_ISLNK(mode) || S_ISDIR(mode) != S_ISDIR(place.stat.st_mode);
    on_host[place.existing] = '\0';
    return !rules->host->resolve(on_host, &place) || !S_ISDIR(place.stat.st_mode);
}

void rules_paths_in(const struct rules *rules, const char *variable, struct strings *paths)
{
    caller_search_path(&(struct caller){.variables = rules->variables.items}, variable, paths);
}

void rules_add_links(struct rules *rules, enum rank rank, const struct resolved *found)
{
    for (size_t i = 0; i < found->links.count; i++)
        if (!rules_is_obstructed(rules, found->links.items[i], S_IFLNK))
            mounts_add(&rules->mounts, MOUNT_LINK, rank, found->links.items[i],
                       found->targets.items[i], NULL);
}

void rules_show(struct rules *rules, const struct resolved *found)
{
    if (rules_is_obstructed(rules, found->path, found->stat.st_mode))
        return;
    mounts_add(&rules->mounts, MOUNT_READ, RANK_IMPLIED, found->path, found->path, &found->stat);
    rules_add_links(rules, RANK_IMPLIED, found);
}

size_t rules_add_stand_in(struct rules *rules, const char *text)
{
    strings_add(&rules->stand_ins, text);
    return rules->stand_ins.count;
}

/* The mask shows `text`, unless that is NULL. */
static void add_mask(struct rules *rules, enum rank rank, const char *spelled,
                     const struct resolved *found, const char *text)
{
    size_t stand_in = text && S_ISREG(found->stat.st_mode) ? rules_add_stand_in(rules, text) : 0;

    mounts_add(&rules->mounts, MOUNT_HIDE, rank, found->path, found->path, &found->stat)->stand_in =
        stand_in;
    if (rank == RANK_DEFAULT)
        strings_add(&rules->secrets, found->path);
    if (found->links.count > 0)
        mounts_add(&rules->aliases, MOUNT_HIDE, rank, spelled, found->path, NULL);
}

static bool is_device(const struct resolved *found)
{
    return (path_within(found->path, "/dev") && !path_within(found->path, "/dev/shm")) ||
           (found->exists && (S_ISCHR(found->stat.st_mode) || S_ISBLK(found->stat.st_mode)));
}

#define OWN_DIRECTORY "the sandbox has a /proc and a /dev of its own"

static bool is_own_directory(const char *path)
{
    return strcmp(path, "/proc") == 0 || strcmp(path, "/dev") == 0;
}

/* Why the path cannot have this rule, or NULL. */
static const char *objection(enum mount_kind kind, const struct resolved *found, bool is_scratch)
{
    if (path_within(found->path, "/proc") || is_own_directory(found->path))
        return OWN_DIRECTORY "; name another path";
    if (!found->exists && !is_scratch)
        return "no such file or directory; make it first";
    if (is_device(found) && (kind != MOUNT_WRITE || is_scratch))
        return "a device can only be given with --write";
    if (found->exists && !S_ISDIR(found->stat.st_mode) && (is_scratch || kind == MOUNT_OVERLAY))
        return "not a directory; name one";
    return NULL;
}

static bool add_asked(struct rules *rules, enum mount_kind kind, const char *option,
                      const char *path, struct error *err)
{
    AUTO_RESOLVED struct resolved found = {0};

    if (!rules_resolve(rules, option, path, &found, err))
        return false;
    bool is_scratch = kind == MOUNT_WRITE && path_is_same(found.path, rules->scratch);
    const char *why = objection(kind, &found, is_scratch);

    if (why)
        return fail(err, "%s %s: %s", option, path, why);
    mounts_add(&rules->mounts, is_device(&found) ? MOUNT_DEVICE : kind, RANK_ASKED, found.path,
               found.path, found.exists ? &found.stat : NULL);
    rules_add_links(rules, RANK_DEFAULT, &found);
    if (kind == MOUNT_WRITE && found.exists && S_ISSOCK(found.stat.st_mode))
        strings_add(&rules->sockets, found.path);
    return true;
}

/* A mask for a path that could not be resolved, for the reason in errno. */
static bool hide_unresolved(struct rules *rules, enum rank rank, const struct resolved *found)
{
    if (errno != EACCES)
        return path_is_missing(errno);
    AUTO_FREE char *parent = path_parent(found->path);
    AUTO_RESOLVED struct resolved locked = {0};

    /* What nobody can reach needs no mask. But a command can unlock a directory of the caller's. */
    if (!rules->host->resolve(parent, &locked))
        return false;
    if (locked.stat.st_uid == rules->caller->uid)
        add_mask(rules, rank, parent, &locked, NULL);
    return true;
}

static bool add_hidden(struct rules *rules, const char *pattern, struct error *err)
{
    AUTO_FREE char *full = rules_on_host(rules, pattern);
    AUTO_STRINGS struct strings paths = {0};

    if (!rules->host->expand(full, &paths, &paths))
        return fail_errno(err, "--hide %s", pattern);
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_RESOLVED struct resolved found = {0};
        bool resolved = rules_resolve(rules, "--hide", paths.items[i], &found, err);

        if (!resolved && !hide_unresolved(rules, RANK_ASKED, &found))
            return false;
        if (resolved && is_own_directory(found.path))
            return fail(err, "--hide %s: " OWN_DIRECTORY "; hide a path within it", found.path);
        if (resolved && found.exists)
            add_mask(rules, RANK_ASKED, paths.items[i], &found, NULL);
    }
    return true;
}

/* Adds each match that exists. One that a wildcard found must be no secret, and lie in none. */
static bool find_matches(const struct rules *rules, const char *option,
                         const struct strings *patterns, struct strings *matches, struct error *err)
{
    for (size_t i = 0; i < patterns->count; i++) {
        AUTO_FREE char *full = rules_on_host(rules, patterns->items[i]);
        AUTO_STRINGS struct strings paths = {0};
        AUTO_STRINGS struct strings locked = {0};

        if (!rules->host->expand(full, &paths, &locked))
            return fail_errno(err, "%s %s", option, patterns->items[i]);
        for (size_t j = 0; j < paths.count; j++) {
            AUTO_RESOLVED struct resolved found = {0};
            bool is_named =
                strcmp(paths.items[j], full) == 0 && !strpbrk(patterns->items[i], "*?[");

            if (!rules->host->resolve(paths.items[j], &found)) {
                if (errno != EACCES && !path_is_missing(errno))
                    return fail_errno(err, "%s %s", option, paths.items[j]);
            } else if (found.exists &&
                       (is_named || !path_within_any(found.path, &rules->secrets))) {
                strings_add(matches, paths.items[j]);
            }
        }
    }
    return true;
}

bool rules_add_options(struct rules *rules, struct error *err)
{
    AUTO_STRINGS struct strings write_matches = {0};
    AUTO_STRINGS struct strings read_matches = {0};
    const struct policy *policy = rules->policy;
    const struct {
        enum mount_kind kind;
        const char *option;
        const struct strings *paths;
    } lists[] = {
        {MOUNT_WRITE, "--write", &policy->write},
        {MOUNT_READ, "--read", &policy->read},
        {MOUNT_OVERLAY, "--overlay", &policy->overlay},
        {MOUNT_WRITE, "--write-try", &write_matches},
        {MOUNT_READ, "--read-try", &read_matches},
    };

    if (!find_matches(rules, "--write-try", &policy->write_try, &write_matches, err) ||
        !find_matches(rules, "--read-try", &policy->read_try, &read_matches, err))
        return false;
    if (rules->scratch &&
        !add_asked(rules, MOUNT_WRITE, scratch_option(rules), asked_scratch(rules), err))
        return false;
    for (size_t i = 0; i < COUNT(lists); i++)
        for (size_t j = 0; j < lists[i].paths->count; j++)
            if (!add_asked(rules, lists[i].kind, lists[i].option, lists[i].paths->items[j], err))
                return false;
    for (size_t i = 0; i < policy->hide.count; i++)
        if (!add_hidden(rules, policy->hide.items[i], err))
            return false;
    return true;
}

static bool add_fixed(struct rules *rules, struct error *err)
{
    AUTO_FREE char *private = path_join(rules->host->temp, TEMP_PRIVATE);
    const struct {
        const char *path;
        enum mount_kind kind;
    } fixed[] = {{"/", rules->policy->view == VIEW_SYSTEM ? MOUNT_SKELETON : MOUNT_READ},
                 {"/proc", MOUNT_PROC},
                 {"/dev", MOUNT_DEV},
                 {"/tmp", MOUNT_MEMORY},
                 {"/run", MOUNT_MEMORY},
                 {"/var/tmp", MOUNT_DISK}};

    for (size_t i = 0; i < COUNT(fixed); i++) {
        AUTO_RESOLVED struct resolved found = {0};

        if (!rules->host->resolve(fixed[i].path, &found))
            return fail_errno(err, "%s", fixed[i].path);
        mounts_add(&rules->mounts, fixed[i].kind, RANK_DEFAULT, found.path,
                   fixed[i].kind == MOUNT_DISK ? private : found.path,
                   found.exists ? &found.stat : NULL);
    }
    mounts_add(&rules->mounts, MOUNT_DIR, RANK_IMPLIED, "/run/lock", "", NULL);
    /* Root needs no capability to write these. The init makes the rest of /proc read-only. */
    if (rules->caller->uid == 0)
        mounts_add(&rules->mounts, MOUNT_READ, RANK_DEFAULT, "/proc/sys", "/proc/sys", NULL);
    return true;
}

static bool add_secret(struct rules *rules, const char *path, struct error *err)
{
    AUTO_RESOLVED struct resolved found = {0};

    if (!rules->host->resolve(path, &found)) {
        if (!hide_unresolved(rules, RANK_DEFAULT, &found))
            return fail_errno(err, "cannot hide %s", path);
        return true;
    }
    /* A history file is often a link to /dev/null. Never mask a device, /proc or the home itself.
     */
    if (found.exists && !is_device(&found) && !path_within(found.path, "/proc") &&
        !path_within(rules->caller->home, found.path))
        add_mask(rules, RANK_DEFAULT, path, &found, secrets_empty_text(path));
    return true;
}

static bool add_secrets(struct rules *rules, struct error *err)
{
    const struct host *host = rules->host;
    AUTO_STRINGS struct strings paths = {0};
    AUTO_STRINGS struct strings patterns = {0};

    secrets_list(rules->caller, &paths, &patterns);
    for (size_t i = 0; i < patterns.count; i++)
        if (!host->expand(patterns.items[i], &paths, &paths))
            return fail_errno(err, "cannot tell whether to hide %s", patterns.items[i]);
    for (size_t i = 0; i < paths.count; i++)
        if (host->may_be_read(paths.items[i]) && !add_secret(rules, paths.items[i], err))
            return false;
    for (size_t i = 0; i < host->unwanted.count; i++)
        if (!add_secret(rules, host->unwanted.items[i], err))
            return false;
    return true;
}

bool rules_add_defaults(struct rules *rules, struct error *err)
{
    return add_fixed(rules, err) && add_secrets(rules, err);
}

static bool add_writable(struct rules *rules, const char *option, const char *path,
                         struct error *err)
{
    /* The check for planted symlinks needs the whole list, so it comes with the path's rule. */
    struct rules trusting = *rules;
    AUTO_RESOLVED struct resolved found = {0};

    trusting.writable = (struct strings){0};
    if (!rules_resolve(&trusting, option, path, &found, err))
        return false;
    strings_add(&rules->writable, found.path);
    if (!found.exists)
        strings_add(&rules->to_make, found.path);
    return true;
}

bool rules_find_writable(struct rules *rules, struct error *err)
{
    const struct policy *policy = rules->policy;
    AUTO_STRINGS struct strings matches = {0};

    if (policy->project && !asked_scratch(rules))
        return fail(
            err,
            "--project: the working directory is gone; change to the project, or give --scratch");
    if (asked_scratch(rules)) {
        if (!add_writable(rules, scratch_option(rules), asked_scratch(rules), err))
            return false;
        rules->scratch = xstrdup(rules->writable.items[0]);
    }
    for (size_t i = 0; i < policy->write.count; i++)
        if (!add_writable(rules, "--write", policy->write.items[i], err))
            return false;
    if (!find_matches(rules, "--write-try", &policy->write_try, &matches, err))
        return false;
    for (size_t i = 0; i < matches.count; i++)
        if (!add_writable(rules, "--write-try", matches.items[i], err))
            return false;
    return policy_home(policy) != HOME_KEPT || add_writable(rules, "--home", policy->home, err);
}

void rules_free(struct rules *rules)
{
    mounts_free(&rules->mounts);
    mounts_free(&rules->aliases);
    strings_free(&rules->writable);
    strings_free(&rules->sockets);
    strings_free(&rules->secrets);
    strings_free(&rules->stand_ins);
    strings_free(&rules->to_make);
    strings_free(&rules->real_homes);
    strings_free(&rules->variables);
    mounts_free(&rules->homes);
    free(rules->scratch);
    free(rules->home);
    free(rules->home_source);
    free(rules->gitconfig);
}
