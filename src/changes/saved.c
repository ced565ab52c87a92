#include "changes/saved.h"

#include "base/alloc.h"
#include "base/resolve.h"
#include "base/stall.h"
#include "policy/field.h"
#include "policy/secrets.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

static bool read_manifest(struct saved *saved, struct error *err)
{
    AUTO_FD int fd = content_open(saved->dir, MANIFEST_NAME);
    AUTO_BUF struct buf text = {0};
    struct stat found;

    if (fd < 0 || fstat(fd, &found) < 0)
        return fail(err, "cannot open its " MANIFEST_NAME
                         " (%m); name a directory that --save-changes has made");
    if ((uint64_t)found.st_size > MANIFEST_LARGEST)
        return fail(err, "its " MANIFEST_NAME " is over 512M, which is the limit");

    ssize_t len = read(fd, buf_reserve(&text, (size_t)found.st_size), (size_t)found.st_size);

    if (len < 0)
        return fail_errno(err, "cannot read its " MANIFEST_NAME);
    buf_commit(&text, (size_t)len);
    if (!manifest_parse(&text, &saved->manifest, err))
        return fail(err, "its " MANIFEST_NAME ": %s", err->text);
    return true;
}

static bool open_dir(struct saved *saved, const char *path, struct error *err)
{
    GUARD_STALL(path);
    AUTO_RESOLVED struct resolved found = {0};

    if (!resolve(path, &found) || (saved->dir = dir_open(AT_FDCWD, found.path)) < 0)
        return fail(err, "%m; name a directory that --save-changes has made");
    saved->path = xstrdup(found.path);
    /* An archive may have dropped it, if it was empty. */
    saved->contents = dir_open(saved->dir, CONTENTS_NAME);
    return true;
}

/* `home` may be NULL. */
static bool holds_home(const char *dir, const char *home)
{
    AUTO_RESOLVED struct resolved found = {0};

    return home && path_within(resolve(home, &found) ? found.path : home, dir);
}

/* The bounds are what a sandbox could write that has no overlay, and the working directory too. */
static bool plan_bounds(struct saved *saved, const struct policy *policy,
                        const struct caller *caller, struct error *err)
{
    AUTO_FREE char *base = caller_temp_base(caller);
    AUTO(tempdir_free) struct tempdir temp = {0};
    AUTO_STRINGS struct strings writable = {0};
    struct policy direct = *policy;

    strings_extend(&writable, &policy->write);
    if (caller->cwd && !holds_home(caller->cwd, caller->home) &&
        !holds_home(caller->cwd, caller->account_home))
        strings_add(&writable, caller->cwd);
    direct.write = writable;
    direct.overlay = (struct strings){0};
    direct.scratch_at = direct.save_changes = direct.save_output = direct.result = NULL;
    tempdir_name(&temp, base);
    return plan_make(&saved->plan, &direct, caller, &temp, err);
}

static void find_secrets(struct saved *saved, const struct caller *caller)
{
    AUTO_STRINGS struct strings paths = {0};
    AUTO_STRINGS struct strings patterns = {0};

    secrets_list(caller, &paths, &patterns);
    for (size_t i = 0; i < paths.count; i++) {
        GUARD_STALL(paths.items[i]);
        AUTO_RESOLVED struct resolved found = {0};

        /* Those that exist have a mask. */
        if (resolve(paths.items[i], &found) && !found.exists)
            strings_add(&saved->secrets, found.path);
    }
}

bool saved_open(struct saved *saved, const struct policy *policy, const struct caller *caller,
                struct error *err)
{
    AUTO_FREE char *asked = field_spell_path(policy->call.subject, caller->cwd, err);
    AUTO_FREE char *path = asked ? caller_expand(caller, asked) : NULL;

    *saved = (struct saved){.root = open("/", O_PATH | O_CLOEXEC), .dir = -1, .contents = -1};
    if (!path || !open_dir(saved, path, err) || !read_manifest(saved, err))
        return false;
    find_secrets(saved, caller);
    return plan_bounds(saved, policy, caller, err);
}

int saved_open_parent(const struct saved *saved, const char *path)
{
    AUTO_FREE char *parent = path_parent(path);

    return dir_open_beneath(saved->root, parent, O_PATH | O_DIRECTORY);
}

static bool is_in_git(const char *path)
{
    return fnmatch("*/.git", path, FNM_LEADING_DIR | FNM_CASEFOLD) == 0;
}

/* Whether an option names this .git, or a path in it that holds the change. */
static bool git_is_named(const struct saved *saved, const char *path)
{
    FOR_EACH_MOUNT (rule, &saved->plan.view.overriding)
        if (rule->kind == MOUNT_WRITE && path_within(path, rule->path) && is_in_git(rule->path) &&
            !is_in_git(path + strlen(rule->path)))
            return true;
    return false;
}

/* Why the change may not be made, or NULL. */
static const char *objection(const struct saved *saved, const struct saved_change *change)
{
    const struct mount *mount = mounts_find(&saved->plan.view.mounts, change->path);

    if (is_in_git(change->path) && !git_is_named(saved, change->path))
        return "git would obey it; allow it with --write and that .git";
    if (mount->kind == MOUNT_HIDE || path_within_any(change->path, &saved->secrets))
        return "it is hidden, or a secret; allow it with --write and that path, made first";
    if (mount->kind == MOUNT_READ && mount->rank != RANK_DEFAULT && mount->rank != RANK_IMPLIED)
        return "an option or the policy makes it read-only";
    if (mount->kind != MOUNT_WRITE)
        return "it is outside the working directory (the home does not count); change to its "
               "directory, or add --write";
    if (strcmp(mount->path, change->path) == 0 && change->before.type != change->after.type)
        return "its directory must be writable too; allow that with --write";
    return path_within(change->path, saved->path) ? "it lies among the saved changes" : NULL;
}

struct file_state saved_outcome(const struct saved_change *change)
{
    struct file_state outcome = change->after;

    outcome.mode &= S_ISVTX | ACCESSPERMS;
    return outcome;
}

/* Whether an --apply that was killed could have left this. See changes/apply.c. */
static bool is_half_way(const struct saved_change *change, const struct file_state *now)
{
    const struct file_state *before = &change->before, outcome = saved_outcome(change);

    if (now->type == FILE_NONE)
        return (before->type == FILE_DIR) != (outcome.type == FILE_DIR) &&
               before->type != FILE_UNKNOWN;
    return now->type == FILE_DIR &&
           ((before->type == FILE_DIR && now->mode == (before->mode | S_IRWXU)) ||
            (outcome.type == FILE_DIR && now->mode == (outcome.mode | S_IRWXU)));
}

/* A file that nobody may read can only be known by its date. */
static bool is_done(const struct saved_change *change, const struct standing *standing)
{
    struct file_state outcome = saved_outcome(change);

    if (!(outcome.mode & S_IRUSR) && outcome.type == FILE_REGULAR &&
        nanoseconds(standing->found.st_mtim) == change->modified_ns)
        memcpy(outcome.sum, standing->state.sum, SUM_SIZE);
    return file_state_is_same(&standing->state, &outcome);
}

static bool has_new_entry(const struct saved *saved, int parent, const char *path)
{
    AUTO_FD int dir = dir_open(parent, path_name(path));
    struct dir_reader reader;

    dir_start(&reader, dir);
    for (const char *name; (name = dir_next(&reader));) {
        AUTO_FREE char *entry = path_join(path, name);

        if (!manifest_find(&saved->manifest, entry))
            return true;
    }
    return reader.failed;
}

/* `parent` is -1 if the host has no such directory. Returns why it is a conflict, or NULL. */
static const char *conflict(const struct saved *saved, const struct saved_change *change,
                            int parent, const struct file_state *now)
{
    AUTO_FREE char *dir = path_parent(change->path);

    if (change->before.type == FILE_UNKNOWN)
        return "the host changed it while the command ran";
    if (parent < 0 && !manifest_find(&saved->manifest, dir))
        return "its directory is gone, or has become a symlink";
    if (!file_state_is_same(now, &change->before) && !is_half_way(change, now))
        return "the host has changed it since";
    if (now->type == FILE_DIR && change->after.type != FILE_DIR &&
        has_new_entry(saved, parent, change->path))
        return "it is to be deleted, and the host has put something new in it";
    return NULL;
}

/* Whether the changes close a directory above it, which they do only once all else is made. */
static bool is_locked_in(const struct saved *saved, const char *path)
{
    AUTO_FREE char *dir = xstrdup(path);

    for (char *slash; (slash = strrchr(dir, '/')) && slash > dir;) {
        *slash = '\0';

        const struct saved_change *above = manifest_find(&saved->manifest, dir);

        if (above && above->after.type == FILE_DIR && !(above->after.mode & S_IXUSR))
            return true;
    }
    return false;
}

bool saved_examine(const struct saved *saved, const struct saved_change *change,
                   struct standing *standing, struct error *err)
{
    *standing = (struct standing){.how = STANDS_OUT_OF_BOUNDS, .why = objection(saved, change)};
    if (standing->why)
        return true;

    AUTO_FD int parent = saved_open_parent(saved, change->path);

    standing->how = STANDS_DONE;
    if ((parent < 0 && !path_is_missing(errno)) ||
        !state_read(parent, path_name(change->path), &standing->found, &standing->state))
        return (errno == EACCES && is_locked_in(saved, change->path)) ||
               fail_errno(err, "cannot look at %.1000s", change->path);
    if (is_done(change, standing))
        return true;
    standing->why = conflict(saved, change, parent, &standing->state);
    standing->how = standing->why ? STANDS_IN_CONFLICT : STANDS_PENDING;
    return true;
}

static bool is_damaged(const struct saved_change *change, struct error *err)
{
    return fail(err,
                "it is damaged: " CONTENTS_NAME "/%s, for %.1000s, is missing or was changed; "
                "save the changes again",
                change->after.sum, change->path);
}

bool saved_copy(const struct saved *saved, const struct saved_change *change, int to,
                struct error *err)
{
    AUTO_FD int from = content_open(saved->contents, change->after.sum);
    char sum[SUM_SIZE];

    if (from >= 0 && !content_sum(from, to, sum))
        return fail_errno(err, "cannot copy %.1000s", change->path);
    return (from >= 0 && strcmp(sum, change->after.sum) == 0) || is_damaged(change, err);
}

bool saved_read_link(const struct saved *saved, const struct saved_change *change,
                     struct buf *target, struct error *err)
{
    AUTO_FD int from = content_open(saved->contents, change->after.sum);
    ssize_t len = read(from, buf_reserve(target, PATH_MAX), PATH_MAX - 1);
    char sum[SUM_SIZE];

    buf_commit(target, (size_t)MAX(len, 0));
    SHA256Data((const uint8_t *)target->data, strlen(target->data), sum);
    return (len > 0 && *target->data && strcmp(sum, change->after.sum) == 0) ||
           is_damaged(change, err);
}

void saved_close(struct saved *saved)
{
    manifest_free(&saved->manifest);
    free(saved->path);
    fd_close(&saved->root);
    fd_close(&saved->dir);
    fd_close(&saved->contents);
    plan_free(&saved->plan);
    strings_free(&saved->secrets);
}
