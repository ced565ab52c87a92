#include "changes/apply.h"

#include "base/alloc.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define REFUSALS_NAMED 100

/* What the check found at a path. */
struct seen {
    bool is_pending;
    mode_t mode; /* 0 once nothing is there */
    uint64_t inode;
    off_t size;
    struct timespec modified;
    uid_t owner;
    gid_t group;
};

/* One change, in one pass. */
struct step {
    const struct saved *saved;
    const struct saved_change *change;
    struct seen *seen;
    int parent;
    const char *name;
};

static bool check_content(const struct saved *saved, const struct saved_change *change,
                          struct error *err)
{
    AUTO_BUF struct buf target = {0};

    if (change->after.type == FILE_LINK)
        return saved_read_link(saved, change, &target, err);
    return change->after.type != FILE_REGULAR || saved_copy(saved, change, -1, err);
}

/* A directory that is among the changes gets unlocked, if it is the caller's. */
static bool is_permitted(const struct saved *saved, const struct saved_change *change,
                         const struct standing *standing)
{
    AUTO_FREE char *dir = path_parent(change->path);
    AUTO_FD int parent = saved_open_parent(saved, change->path);
    struct stat found;

    if (standing->state.type == FILE_DIR && change->after.type == FILE_DIR)
        return getuid() == 0 || standing->found.st_uid == getuid();
    if (parent < 0 || faccessat(parent, ".", W_OK | X_OK, 0) == 0)
        return true;
    return errno == EACCES && manifest_find(&saved->manifest, dir) && fstat(parent, &found) == 0 &&
           found.st_uid == getuid();
}

static bool check_all(const struct saved *saved, struct seen *seen, struct strings *refused,
                      struct error *err)
{
    size_t refusals = 0;

    for (size_t i = 0; i < saved->manifest.count; i++) {
        const struct saved_change *change = &saved->manifest.items[i];
        struct standing standing;
        const struct stat *found = &standing.found;

        if (!saved_examine(saved, change, &standing, err))
            return false;
        seen[i] = (struct seen){standing.how == STANDS_PENDING,
                                found->st_mode,
                                found->st_ino,
                                found->st_size,
                                found->st_mtim,
                                found->st_uid,
                                found->st_gid};
        if (seen[i].is_pending && !is_permitted(saved, change, &standing))
            standing.why = "you may not change it";
        if (standing.why && refusals++ < REFUSALS_NAMED)
            strings_adopt(refused, xasprintf("%s: %s", change->path, standing.why));
        if (seen[i].is_pending && refusals == 0 && !check_content(saved, change, err))
            return false;
    }
    if (refusals > 0)
        return fail(err,
                    "nothing was changed, since %zu %s out of bounds or in conflict, such as %s",
                    refusals, refusals == 1 ? "path is" : "paths are", refused->items[0]);
    return true;
}

/* The host may have been at work since the check. */
static bool is_as_seen(const struct step *step, struct error *err)
{
    const struct seen *seen = step->seen;
    struct stat now;

    if (!stat_if_there(step->parent, step->name, &now))
        return fail_errno(err, "cannot look at it");
    if ((now.st_mode == 0 && seen->mode == 0) || (S_ISDIR(now.st_mode) && S_ISDIR(seen->mode)))
        return true;
    if (now.st_mode == seen->mode && now.st_ino == seen->inode && now.st_size == seen->size &&
        now.st_mtim.tv_sec == seen->modified.tv_sec &&
        now.st_mtim.tv_nsec == seen->modified.tv_nsec)
        return true;
    return fail(err, "the host has just changed it");
}

/* Its set-id bit stays. */
static bool set_dir_mode(const struct step *step, unsigned mode, struct error *err)
{
    AUTO_FD int dir =
        openat(step->parent, step->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    char link[FD_PATH_SIZE];
    struct stat found;

    if (dir < 0 || fstat(dir, &found) < 0)
        return fail_errno(err, "cannot open it");
    if (state_of(&found).mode != mode &&
        chmod(fd_path(dir, link), mode | (found.st_mode & S_ISGID)) < 0)
        return fail_errno(err, "cannot set its mode");
    return true;
}

static bool unlock(const struct step *step, struct error *err)
{
    if (!S_ISDIR(step->seen->mode) || step->seen->owner != getuid())
        return true;
    return set_dir_mode(step, (step->seen->mode & (S_ISVTX | ACCESSPERMS)) | S_IRWXU, err);
}

static bool remove_old(const struct step *step, struct error *err)
{
    enum file_type after = step->change->after.type;
    bool is_dir = S_ISDIR(step->seen->mode);

    /* Anything else is replaced by a rename. */
    if (!step->seen->is_pending || !step->seen->mode ||
        (after != FILE_NONE && is_dir == (after == FILE_DIR)))
        return true;
    if (!is_as_seen(step, err))
        return false;
    if (unlinkat(step->parent, step->name, is_dir ? AT_REMOVEDIR : 0) < 0)
        return fail_errno(err, "cannot remove it");
    step->seen->mode = 0;
    return true;
}

static bool write_file(const struct step *step, const char *name, struct error *err)
{
    const struct saved_change *change = step->change;
    const struct timespec date = {.tv_sec = (time_t)(change->modified_ns / 1000000000),
                                  .tv_nsec = (long)(change->modified_ns % 1000000000)};
    AUTO_FD int fd = openat(step->parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);

    if (fd < 0)
        return fail_errno(err, "cannot make a file beside it");
    if (!saved_copy(step->saved, change, fd, err))
        return false;
    /* It keeps its owner and group, if the caller may give it those. */
    if (step->seen->mode && fchown(fd, step->seen->owner, step->seen->group) < 0 &&
        errno != EPERM && errno != EINVAL)
        return fail_errno(err, "cannot give it its owner");
    if (fchmod(fd, saved_outcome(change).mode) < 0 ||
        futimens(fd, (const struct timespec[]){{.tv_nsec = UTIME_OMIT}, date}) < 0 ||
        close(fd_take(&fd)) < 0)
        return fail_errno(err, "cannot write it");
    return true;
}

static bool make_beside(const struct step *step, const char *name, struct error *err)
{
    AUTO_BUF struct buf target = {0};

    if (step->change->after.type == FILE_REGULAR)
        return write_file(step, name, err);
    if (step->change->after.type == FILE_FIFO)
        return mkfifoat(step->parent, name, saved_outcome(step->change).mode) == 0 ||
               fail_errno(err, "cannot make it");
    if (!saved_read_link(step->saved, step->change, &target, err))
        return false;
    return symlinkat(target.data, step->parent, name) == 0 || fail_errno(err, "cannot make it");
}

static bool make_new(const struct step *step, struct error *err)
{
    const struct file_state outcome = saved_outcome(step->change);
    char beside[RANDOM_NAME_SIZE];

    if (!step->seen->is_pending || outcome.type == FILE_NONE || S_ISDIR(step->seen->mode))
        return true;
    if (outcome.type == FILE_DIR)
        return mkdirat(step->parent, step->name, outcome.mode | S_IRWXU) == 0 ||
               fail_errno(err, "cannot make it");
    /* Each run uses the same name, and so removes what a killed one has left. */
    snprintf(beside, sizeof(beside), ".sbxrun-%.16s", step->saved->manifest.sum);
    unlinkat(step->parent, beside, 0);

    bool made = make_beside(step, beside, err) && is_as_seen(step, err);

    if (made && renameat(step->parent, beside, step->parent, step->name) < 0)
        made = fail_errno(err, "cannot replace it");
    if (!made)
        unlinkat(step->parent, beside, 0);
    return made;
}

static bool lock(const struct step *step, struct error *err)
{
    return step->change->after.type != FILE_DIR || (!step->seen->is_pending && !step->seen->mode) ||
           set_dir_mode(step, saved_outcome(step->change).mode, err);
}

static const struct pass {
    bool (*take)(const struct step *step, struct error *err);
    bool children_first;
} passes[] = {{unlock, false}, {remove_old, true}, {make_new, false}, {lock, true}};

static bool run_pass(const struct saved *saved, struct seen *seen, const struct pass *pass,
                     struct error *err)
{
    size_t count = saved->manifest.count;

    for (size_t n = 0; n < count; n++) {
        size_t i = pass->children_first ? count - 1 - n : n;
        const struct saved_change *change = &saved->manifest.items[i];
        AUTO_FD int parent = saved_open_parent(saved, change->path);

        if (!pass->take(&(struct step){saved, change, &seen[i], parent, path_name(change->path)},
                        err))
            return fail(err,
                        "%.1000s: %s; some changes are made, and a second run will make the rest",
                        change->path, err->text);
    }
    return true;
}

bool apply_changes(const struct saved *saved, struct strings *refused, struct error *err)
{
    AUTO_FREE struct seen *seen = xcalloc(saved->manifest.count, sizeof(*seen));
    bool any_pending = false;

    if (flock(saved->dir, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return fail(err, "another sbxrun is applying it; wait for that one");
    if (!check_all(saved, seen, refused, err))
        return false;
    for (size_t i = 0; i < saved->manifest.count; i++)
        any_pending |= seen[i].is_pending;
    umask(0);
    for (size_t i = 0; any_pending && i < COUNT(passes); i++)
        if (!run_pass(saved, seen, &passes[i], err))
            return false;
    return true;
}
