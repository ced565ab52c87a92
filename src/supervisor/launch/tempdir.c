#include "supervisor/launch/tempdir.h"

#include "base/alloc.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/stall.h"
#include "base/strings.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define ATTEMPTS 1000

void tempdir_name(struct tempdir *temp, const char *base)
{
    *temp = (struct tempdir){.parent = -1, .lockdir.fd = -1};
    temp->parent_path = xasprintf("%s/sbxrun-tmp-%u", base, (unsigned)getuid());
    temp->path = path_join(temp->parent_path, "sbxrun-run-XXXXXXXX");
}

/* Fails with EEXIST if somebody else has taken the name. A refusal to open it is no proof of that.
 */
static bool open_own_parent(struct tempdir *temp)
{
    struct stat found;

    temp->parent = dir_open(AT_FDCWD, temp->parent_path);
    int cause = errno;

    if (temp->parent >= 0 ? fstat(temp->parent, &found) : lstat(temp->parent_path, &found))
        return false;
    temp->parent_is_ours = S_ISDIR(found.st_mode) && found.st_uid == getuid() &&
                           !(found.st_mode & (S_IWGRP | S_IWOTH));
    errno = temp->parent_is_ours ? cause : EEXIST;
    return temp->parent_is_ours && temp->parent >= 0;
}

/* Another user who squats on the parent's name must not be able to stop our runs. */
static bool open_base_instead(struct tempdir *temp, const char *base)
{
    fd_close(&temp->parent);
    free_pointer(&temp->parent_path);
    temp->parent_path = xstrdup(base);
    temp->parent = open(base, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return temp->parent >= 0;
}

static int open_hold(int dir)
{
    char name[32];

    snprintf(name, sizeof(name), TEMP_WORK, (size_t)0);
    return dir_open(dir, name);
}

static bool remove_unless_held(int parent, const char *name)
{
    AUTO_FD int dir = dir_open(parent, name);
    AUTO_FD int hold = open_hold(dir);

    if (hold >= 0 && flock(hold, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return true;
    /* The removal may need them. */
    fd_close(&dir);
    fd_close(&hold);
    return dir_remove_tree(parent, name);
}

/* Removing a large tree takes long, and is no stall. */
static bool remove_unguarded(int parent, const char *name)
{
    GUARD_STALL(NULL);

    return remove_unless_held(parent, name);
}

/* What a killed run has left may have filled the disk, so that goes first. */
static bool sweep_and_create(struct tempdir *temp)
{
    lockdir_sweep(temp->parent, remove_unguarded);
    return lockdir_create(&temp->lockdir, temp->parent);
}

static bool take(struct tempdir *temp, const char *base)
{
    /* The last run to end removes the parent, perhaps just after we have opened it. */
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        fd_close(&temp->parent);
        if (mkdir(temp->parent_path, S_IRWXU) < 0 && errno != EEXIST)
            return false;
        if (open_own_parent(temp) && sweep_and_create(temp))
            return true;
        if (errno == EEXIST && !temp->parent_is_ours)
            return open_base_instead(temp, base) && sweep_and_create(temp);
        if (errno != ENOENT)
            break;
    }
    return false;
}

bool tempdir_create(struct tempdir *temp, const char *base, struct error *err)
{
    GUARD_STALL(base);

    tempdir_name(temp, base);
    if (!take(temp, base) || mkdirat(temp->lockdir.fd, TEMP_PRIVATE, S_IRWXU) < 0 ||
        fchmodat(temp->lockdir.fd, TEMP_PRIVATE, S_ISVTX | ACCESSPERMS, 0) < 0) {
        error_set_errno(err, "cannot make a temporary directory in %s", base);
        return fail(err, "%s; set TMPDIR to a writable directory", err->text);
    }
    free_pointer(&temp->path);
    temp->path = path_join(temp->parent_path, temp->lockdir.name);
    return true;
}

bool tempdir_make_masks(const struct tempdir *temp)
{
    int dir = temp->lockdir.fd;

    if (mkdirat(dir, TEMP_EMPTY_DIR, S_IRWXU) < 0 && errno != EEXIST)
        return false;
    return mknodat(dir, TEMP_EMPTY_FILE, S_IFREG | S_IRUSR | S_IWUSR, 0) == 0 || errno == EEXIST;
}

bool tempdir_make_layers(const struct tempdir *temp, size_t number, const char *lower)
{
    AUTO_FREE char *upper = xasprintf(TEMP_UPPER, number);
    AUTO_FREE char *work = xasprintf(TEMP_WORK, number);
    int dir = temp->lockdir.fd;
    struct stat found;

    if (mkdirat(dir, upper, S_IRWXU) < 0 && errno != EEXIST)
        return false;
    if (mkdirat(dir, work, S_IRWXU) < 0 && errno != EEXIST)
        return false;
    /* An overlay's top shows the mode of its upper directory. */
    return stat(lower, &found) == 0 &&
           fchmodat(dir, upper, (found.st_mode & ALLPERMS) | S_IRWXU, 0) == 0;
}

bool tempdir_make_file(const struct tempdir *temp, const char *name, const char *text)
{
    AUTO_FD int fd =
        openat(temp->lockdir.fd, name, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC,
               S_IRUSR | S_IWUSR);

    return fd >= 0 && fd_write_all(fd, text, strlen(text));
}

void tempdir_sweep_base(const char *base)
{
    struct tempdir temp;

    tempdir_name(&temp, base);
    if (open_own_parent(&temp) || (errno == EEXIST && open_base_instead(&temp, base)))
        lockdir_sweep(temp.parent, remove_unless_held);
    tempdir_remove(&temp);
    tempdir_free(&temp);
}

int tempdir_hold(const char *path)
{
    AUTO_FD int dir = dir_open(AT_FDCWD, path);
    AUTO_FD int hold = open_hold(dir);

    return flock(hold, LOCK_SH | LOCK_NB) == 0 ? fd_take(&hold) : -1;
}

void tempdir_release(int *held, const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *base =
        starts_with(path_name(parent), "sbxrun-tmp-") ? path_parent(parent) : xstrdup(parent);

    if (*held < 0)
        return;
    fd_close(held);
    tempdir_sweep_base(base);
}

bool tempdir_remove(struct tempdir *temp)
{
    bool removed = lockdir_remove(&temp->lockdir, temp->parent, remove_unless_held);
    bool was_open = temp->parent >= 0;

    fd_close(&temp->parent);
    if (was_open && starts_with(path_name(temp->parent_path), "sbxrun-tmp-"))
        rmdir(temp->parent_path);
    return removed;
}

void tempdir_free(struct tempdir *temp)
{
    free_pointer(&temp->parent_path);
    free_pointer(&temp->path);
}
