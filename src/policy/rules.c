#include "policy/rules.h"

#include "base/alloc.h"
#include "policy/secrets.h"

/* With "~" expanded, and a path beneath --scratch-at put in the host's terms. */
static char *on_host(const struct rules *rules, const char *path)
{
    AUTO_FREE char *full = caller_expand(rules->caller, path);

    if (!rules->scratch || !rules->policy->scratch_at)
        return xstrdup(full);
    AUTO_FREE char *given = caller_expand(rules->caller, rules->policy->scratch);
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
    AUTO_FREE char *full = on_host(rules, path);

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

/* A path must work as it was spelled, so the symlinks on its way are made inside too. */
static void add_found(struct rules *rules, enum mount_kind kind, enum rank rank,
                      const struct resolved *found)
{
    mounts_add(&rules->mounts, kind, rank, found->path, found->path,
               found->exists ? &found->stat : NULL);
    for (size_t i = 0; i < found->links.count; i++)
        mounts_add(&rules->mounts, MOUNT_LINK, rank == RANK_ASKED ? RANK_DEFAULT : RANK_IMPLIED,
                   found->links.items[i], found->targets.items[i], NULL);
}

static void add_mask(struct rules *rules, enum rank rank, const char *spelled,
                     const struct resolved *found)
{
    mounts_add(&rules->mounts, MOUNT_HIDE, rank, found->path, found->path, &found->stat);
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
    add_found(rules, is_device(&found) ? MOUNT_DEVICE : kind, RANK_ASKED, &found);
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
        add_mask(rules, rank, parent, &locked);
    return true;
}

static bool add_hidden(struct rules *rules, const char *pattern, struct error *err)
{
    AUTO_FREE char *full = on_host(rules, pattern);
    AUTO_STRINGS struct strings paths = {0};

    if (!rules->host->expand(full, &paths))
        return fail_errno(err, "--hide %s", pattern);
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_RESOLVED struct resolved found = {0};
        bool resolved = rules_resolve(rules, "--hide", paths.items[i], &found, err);

        if (!resolved && !hide_unresolved(rules, RANK_ASKED, &found))
            return false;
        if (resolved && is_own_directory(found.path))
            return fail(err, "--hide %s: " OWN_DIRECTORY "; hide a path within it", found.path);
        if (resolved && found.exists)
            add_mask(rules, RANK_ASKED, paths.items[i], &found);
    }
    return true;
}

static bool add_options(struct rules *rules, struct error *err)
{
    const struct policy *policy = rules->policy;
    const struct {
        enum mount_kind kind;
        const char *option;
        const struct strings *paths;
    } lists[] = {
        {MOUNT_WRITE, "--write", &policy->write},
        {MOUNT_READ, "--read", &policy->read},
        {MOUNT_OVERLAY, "--overlay", &policy->overlay},
    };

    if (policy->scratch && !add_asked(rules, MOUNT_WRITE, "--scratch", policy->scratch, err))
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

static bool touches_run(const struct resolved *found)
{
    for (size_t i = 0; i < found->links.count; i++)
        if (path_within(found->links.items[i], "/run"))
            return true;
    return path_within(found->path, "/run");
}

/* Nobody asked for these, so one that cannot be had is no error. */
static void add_implied(struct rules *rules, const char *path, bool only_for_run)
{
    AUTO_RESOLVED struct resolved found = {0};
    struct error unused;

    if (!rules->host->resolve(path, &found) || !found.exists)
        return;
    if ((!only_for_run || touches_run(&found)) &&
        resolved_is_trusted(&found, &rules->writable, &unused))
        add_found(rules, MOUNT_READ, RANK_IMPLIED, &found);
}

/* What a command needs must show, even where a private directory such as /run covers it. */
static void add_all_implied(struct rules *rules)
{
    AUTO_STRINGS struct strings search = {0};

    caller_search_path(rules->caller, "PATH", &search);
    for (size_t i = 0; i < search.count; i++)
        add_implied(rules, search.items[i], true);
    add_implied(rules, "/etc/resolv.conf", false);
    add_implied(rules, rules->caller->home, false);
    if (!rules->scratch && rules->caller->cwd)
        add_implied(rules, rules->caller->cwd, false);
    if (rules->policy->chdir) {
        AUTO_FREE char *dir = on_host(rules, rules->policy->chdir);

        add_implied(rules, dir, false);
    }
    mounts_add(&rules->mounts, MOUNT_DIR, RANK_IMPLIED, "/run/lock", "", NULL);
}

static bool add_fixed(struct rules *rules, struct error *err)
{
    static const struct {
        const char *path;
        enum mount_kind kind;
    } fixed[] = {{"/", MOUNT_READ},      {"/proc", MOUNT_PROC},  {"/dev", MOUNT_DEV},
                 {"/tmp", MOUNT_MEMORY}, {"/run", MOUNT_MEMORY}, {"/var/tmp", MOUNT_DISK}};

    for (size_t i = 0; i < COUNT(fixed); i++) {
        AUTO_RESOLVED struct resolved found = {0};

        if (!rules->host->resolve(fixed[i].path, &found))
            return fail_errno(err, "%s", fixed[i].path);
        mounts_add(&rules->mounts, fixed[i].kind, RANK_DEFAULT, found.path,
                   fixed[i].kind == MOUNT_DISK ? rules->host->temp : found.path,
                   found.exists ? &found.stat : NULL);
    }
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
        add_mask(rules, RANK_DEFAULT, path, &found);
    return true;
}

static bool add_secrets(struct rules *rules, struct error *err)
{
    const struct host *host = rules->host;
    AUTO_STRINGS struct strings paths = {0};
    AUTO_STRINGS struct strings patterns = {0};

    secrets_list(rules->caller, &paths, &patterns);
    for (size_t i = 0; i < patterns.count; i++)
        if (!host->expand(patterns.items[i], &paths))
            return fail_errno(err, "cannot tell whether to hide %s", patterns.items[i]);
    for (size_t i = 0; i < paths.count; i++)
        if (host->may_be_read(paths.items[i]) && !add_secret(rules, paths.items[i], err))
            return false;
    for (size_t i = 0; i < host->unwanted.count; i++)
        if (!add_secret(rules, host->unwanted.items[i], err))
            return false;
    return true;
}

bool rules_find_writable(struct rules *rules, struct error *err)
{
    const struct policy *policy = rules->policy;
    /* The check for planted symlinks needs the whole list, so add_options makes it later. */
    struct rules trusting = {.policy = policy, .caller = rules->caller, .host = rules->host};

    if (policy->scratch) {
        AUTO_RESOLVED struct resolved found = {0};

        if (!rules_resolve(&trusting, "--scratch", policy->scratch, &found, err))
            return false;
        trusting.scratch = rules->scratch = xstrdup(found.path);
        rules->scratch_is_missing = !found.exists;
        strings_add(&rules->writable, found.path);
    }
    for (size_t i = 0; i < policy->write.count; i++) {
        AUTO_RESOLVED struct resolved found = {0};

        if (!rules_resolve(&trusting, "--write", policy->write.items[i], &found, err))
            return false;
        strings_add(&rules->writable, found.path);
    }
    return true;
}

bool rules_gather(struct rules *rules, struct error *err)
{
    /* The writable paths come first, since every other path is checked against them. */
    if (!rules_find_writable(rules, err) || !add_options(rules, err))
        return false;
    add_all_implied(rules);
    return add_fixed(rules, err) && add_secrets(rules, err);
}

void rules_free(struct rules *rules)
{
    mounts_free(&rules->mounts);
    mounts_free(&rules->aliases);
    strings_free(&rules->writable);
    strings_free(&rules->sockets);
    free(rules->scratch);
}
