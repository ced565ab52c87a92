#include "policy/rules.h"

#include "base/alloc.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/pattern.h"
#include "policy/secrets.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* With "~" expanded, and a path beneath --scratch-at put in the host's terms. */
static char *on_host(const struct rules *rules, const char *path)
{
    char *full = caller_expand(rules->caller, path);

    if (rules->scratch && rules->policy->scratch_at) {
        char *given = caller_expand(rules->caller, rules->policy->scratch);
        char *at = caller_expand(rules->caller, rules->policy->scratch_at);

        if (strcmp(at, "/") != 0 && path_within(full, at) && !path_within(full, given) &&
            !path_within(full, rules->scratch)) {
            char *moved = path_move(full, at, rules->scratch);

            free(full);
            full = moved;
        }
        free(given);
        free(at);
    }
    return full;
}

bool rules_resolve(const struct rules *rules, const char *option, const char *path,
                   struct resolved *found, struct error *err)
{
    char *full = on_host(rules, path);
    bool ok = resolve(full, found) || fail_errno(err, "%s %s", option, path);
    int cause = ok ? 0 : errno;

    free(full);
    if (cause == EACCES && getuid() == 0)
        error_set(err, "%s; root has no capabilities inside, so open the way with chmod o+x",
                  err->text);
    ok = ok && (resolved_is_trusted(found, &rules->writable, err) ||
                fail(err, "%s %s: %s", option, path, err->text));
    errno = cause;
    return ok;
}

/* A path must work as it was spelled, so the symlinks on its way are made inside too. */
static void add_links(struct rules *rules, const struct resolved *found, enum rank rank)
{
    for (size_t i = 0; i < found->links.count; i++)
        mounts_add(&rules->mounts, MOUNT_LINK, rank, found->links.items[i], found->targets.items[i],
                   NULL);
}

static void add_found(struct rules *rules, enum mount_kind kind, enum rank rank,
                      const struct resolved *found)
{
    mounts_add(&rules->mounts, kind, rank, found->path, found->path,
               found->exists ? &found->stat : NULL);
    add_links(rules, found, rank == RANK_ASKED ? RANK_DEFAULT : RANK_IMPLIED);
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

/* Why the path cannot have this rule, or NULL. */
static const char *objection(enum mount_kind kind, const struct resolved *found, bool is_scratch)
{
    if (path_within(found->path, "/proc") || strcmp(found->path, "/dev") == 0)
        return "the sandbox has a /proc and a /dev of its own; name another path";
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
    struct resolved found;
    bool ok = rules_resolve(rules, option, path, &found, err);
    bool is_scratch =
        ok && kind == MOUNT_WRITE && rules->scratch && strcmp(found.path, rules->scratch) == 0;
    const char *why = ok ? objection(kind, &found, is_scratch) : NULL;

    if (why)
        ok = fail(err, "%s %s: %s", option, path, why);
    if (ok)
        add_found(rules, is_device(&found) ? MOUNT_DEVICE : kind, RANK_ASKED, &found);
    if (ok && kind == MOUNT_WRITE && found.exists && S_ISSOCK(found.stat.st_mode))
        strings_add(&rules->sockets, found.path);
    resolved_free(&found);
    return ok;
}

static bool add_all_asked(struct rules *rules, enum mount_kind kind, const char *option,
                          const struct strings *paths, struct error *err)
{
    for (size_t i = 0; i < paths->count; i++)
        if (!add_asked(rules, kind, option, paths->items[i], err))
            return false;
    return true;
}

/* The writable paths come first, since every other path is checked against them. */
static bool find_writable(struct rules *rules, struct error *err)
{
    const struct policy *policy = rules->policy;
    struct rules trusting = {.policy = policy, .caller = rules->caller};
    struct resolved found;
    bool ok = true;

    if (policy->scratch) {
        ok = rules_resolve(&trusting, "--scratch", policy->scratch, &found, err);
        trusting.scratch = rules->scratch = xstrdup(found.path);
        rules->scratch_is_missing = !found.exists;
        strings_add(&rules->writable, found.path);
        resolved_free(&found);
    }
    for (size_t i = 0; ok && i < policy->write.count; i++) {
        ok = rules_resolve(&trusting, "--write", policy->write.items[i], &found, err);
        strings_add(&rules->writable, found.path);
        resolved_free(&found);
    }
    return ok;
}

bool rules_find_writable(const struct policy *policy, const struct caller *caller,
                         struct strings *writable, struct error *err)
{
    struct rules rules = {.policy = policy, .caller = caller};
    bool ok = find_writable(&rules, err);

    strings_extend(writable, &rules.writable);
    rules_free(&rules);
    return ok;
}

/*
 * For a path to hide that could not be resolved, as errno says. What nobody can reach needs no
 * mask. But a directory that an earlier command locked with chmod, the next can unlock.
 */
static bool hide_unresolved(struct rules *rules, enum rank rank, const struct resolved *found)
{
    int cause = errno;
    char *locked = path_parent(found->path);

    if (cause == EACCES && file_is_own(locked))
        mounts_add(&rules->mounts, MOUNT_HIDE, rank, locked, locked,
                   &(struct stat){.st_mode = S_IFDIR});
    free(locked);
    errno = cause;
    return path_is_unreachable(cause) && cause != ENAMETOOLONG;
}

static bool add_hidden(struct rules *rules, const char *pattern, struct error *err)
{
    char *full = on_host(rules, pattern);
    struct strings paths = {0};
    bool ok = pattern_expand(full, &paths) || fail_errno(err, "--hide %s", pattern);

    for (size_t i = 0; ok && i < paths.count; i++) {
        struct resolved found;

        if (!rules_resolve(rules, "--hide", paths.items[i], &found, err))
            ok = hide_unresolved(rules, RANK_ASKED, &found);
        else if (found.exists)
            add_mask(rules, RANK_ASKED, paths.items[i], &found);
        resolved_free(&found);
    }
    strings_free(&paths);
    free(full);
    return ok;
}

static bool touches_run(const struct resolved *found)
{
    bool touches = path_within(found->path, "/run");

    for (size_t i = 0; i < found->links.count; i++)
        touches = touches || path_within(found->links.items[i], "/run");
    return touches;
}

/* Nobody asked for these, so one that cannot be had is no error. */
static void add_implied(struct rules *rules, const char *path, bool only_for_run)
{
    struct resolved found;
    struct error unused;

    if (resolve(path, &found) && found.exists && (!only_for_run || touches_run(&found)) &&
        resolved_is_trusted(&found, &rules->writable, &unused))
        add_found(rules, MOUNT_READ, RANK_IMPLIED, &found);
    resolved_free(&found);
}

static void add_all_implied(struct rules *rules)
{
    const char *search = getenv("PATH");
    char *list = xstrdup(search ? search : ""), *rest = list;

    for (const char *entry; (entry = strsep(&rest, ":"));)
        if (entry[0] == '/')
            add_implied(rules, entry, true);
    free(list);
    add_implied(rules, "/etc/resolv.conf", false);
    add_implied(rules, rules->caller->home, false);
    if (!rules->scratch && rules->caller->cwd)
        add_implied(rules, rules->caller->cwd, false);
    if (rules->policy->chdir) {
        char *dir = on_host(rules, rules->policy->chdir);

        add_implied(rules, dir, false);
        free(dir);
    }
    mounts_add(&rules->mounts, MOUNT_DIR, RANK_IMPLIED, "/run/lock", "", NULL);
}

static bool add_fixed(struct rules *rules, const char *temp, struct error *err)
{
    static const struct {
        const char *path;
        enum mount_kind kind;
    } fixed[] = {{"/", MOUNT_READ},      {"/proc", MOUNT_PROC},  {"/dev", MOUNT_DEV},
                 {"/tmp", MOUNT_MEMORY}, {"/run", MOUNT_MEMORY}, {"/var/tmp", MOUNT_DISK}};
    bool ok = true;

    for (size_t i = 0; ok && i < COUNT(fixed); i++) {
        struct resolved found;

        ok = resolve(fixed[i].path, &found) || fail_errno(err, "%s", fixed[i].path);
        mounts_add(&rules->mounts, fixed[i].kind, RANK_DEFAULT, found.path,
                   fixed[i].kind == MOUNT_DISK ? temp : found.path,
                   found.exists ? &found.stat : NULL);
        resolved_free(&found);
    }
    return ok;
}

/* People link a history file to /dev/null, and that, or a whole home, is no secret to hide. */
static bool add_secrets(struct rules *rules, const struct strings *unwanted, struct error *err)
{
    struct strings paths = {0};
    bool ok = secrets_find(rules->caller, &paths, err);

    strings_extend(&paths, unwanted);
    for (size_t i = 0; ok && i < paths.count; i++) {
        struct resolved found;

        if (!resolve(paths.items[i], &found))
            ok = hide_unresolved(rules, RANK_DEFAULT, &found) ||
                 fail_errno(err, "cannot hide %s", paths.items[i]);
        else if (found.exists && !is_device(&found) && !path_within(found.path, "/proc") &&
                 !path_within(rules->caller->home, found.path))
            add_mask(rules, RANK_DEFAULT, paths.items[i], &found);
        resolved_free(&found);
    }
    strings_free(&paths);
    return ok;
}

bool rules_gather(struct rules *rules, const struct policy *policy, const struct caller *caller,
                  const struct surroundings *surroundings, struct error *err)
{
    *rules = (struct rules){.policy = policy, .caller = caller};
    bool ok =
        find_writable(rules, err) &&
        (!policy->scratch || add_asked(rules, MOUNT_WRITE, "--scratch", policy->scratch, err)) &&
        add_all_asked(rules, MOUNT_WRITE, "--write", &policy->write, err) &&
        add_all_asked(rules, MOUNT_READ, "--read", &policy->read, err) &&
        add_all_asked(rules, MOUNT_OVERLAY, "--overlay", &policy->overlay, err);

    for (size_t i = 0; ok && i < policy->hide.count; i++)
        ok = add_hidden(rules, policy->hide.items[i], err);
    if (ok)
        add_all_implied(rules);
    return ok && add_fixed(rules, surroundings->temp, err) &&
           add_secrets(rules, &surroundings->unwanted, err);
}

void rules_free(struct rules *rules)
{
    mounts_free(&rules->mounts);
    mounts_free(&rules->aliases);
    strings_free(&rules->writable);
    strings_free(&rules->sockets);
    free(rules->scratch);
}
