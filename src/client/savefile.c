#include "client/savefile.h"

#include "base/alloc.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/random.h"
#include "base/resolve.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PREFIX ".sbxrun-"

void savefile_init(struct savefile *file, const char *option, const char *path)
{
    *file = (struct savefile){.option = option, .path = path, .dir = -1, .fd = -1};
}

static int create(int dir, const char *name)
{
    return openat(dir, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

static bool open_nameless(struct savefile *file)
{
    char name[RANDOM_NAME_SIZE];

    file->fd = openat(file->dir, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file->fd >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
        return file->fd >= 0;
    random_name(name, PREFIX);
    file->fd = create(file->dir, name);
    return file->fd >= 0 && unlinkat(file->dir, name, 0) == 0;
}

static bool is_our_output(const struct stat *old)
{
    struct stat ours;

    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &ours) == 0 && file_is_same(&ours, old))
            return true;
    return false;
}

static bool may_replace(const struct savefile *file, const struct stat *old)
{
    if (strcmp(file->path, "~") == 0 || strcmp(file->path, "/") == 0 ||
        path_within(file->dir_path, "/proc") || strcmp(file->dir_path, "/dev") == 0)
        return false;
    return !old->st_mode || S_ISREG(old->st_mode) || S_ISLNK(old->st_mode);
}

static bool open_in(struct savefile *file, const struct resolved *dir, struct error *err)
{
    struct stat old = {0};

    file->dir_path = xstrdup(dir->path);
    file->dir_mode = dir->stat.st_mode & ALLPERMS;
    file->dir = open(dir->path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (file->dir < 0 ||
        (fstatat(file->dir, path_name(file->path), &old, AT_SYMLINK_NOFOLLOW) < 0 &&
         errno != ENOENT))
        return fail_errno(err, "cannot open its directory");
    if (!may_replace(file, &old))
        return fail(err, "it would be replaced; name a regular file");
    if (S_ISREG(old.st_mode) && is_our_output(&old))
        return fail(err, "sbxrun's own output goes there, and would be lost; name another file");
    if (S_ISREG(old.st_mode))
        file->mode &= old.st_mode | S_IRUSR | S_IWUSR;
    return open_nameless(file) || fail_errno(err, "cannot write in its directory");
}

bool savefile_open(struct savefile *file, const struct caller *caller,
                   const struct strings *writable, struct error *err)
{
    struct resolved found;

    if (!file->path)
        return true;
    char *path = caller_expand(caller, file->path), *dir = path_parent(path);

    file->mode = DEFFILEMODE & ~caller->umask;
    bool ok = (resolve(dir, &found) || fail_errno(err, "cannot open its directory")) &&
              resolved_is_trusted(&found, writable, err) && open_in(file, &found, err);

    if (!ok)
        savefile_close(file);
    resolved_free(&found);
    free(dir);
    free(path);
    return ok || fail(err, "%s %s: %s", file->option, file->path, err->text);
}

void savefile_write(struct savefile *file, struct span bytes)
{
    /* After a failure it will not be kept, and the disk is better used by the command. */
    if (file->fd >= 0 && !fd_write_all(file->fd, bytes.data, bytes.len)) {
        file->error = errno;
        fd_close(&file->fd);
    }
}

/* The command may have put another directory at the path, or have locked this one. */
static bool find_directory_again(struct savefile *file)
{
    int root = open("/", O_PATH | O_CLOEXEC);
    int dir = dir_open_beneath(root, file->dir_path, O_PATH | O_DIRECTORY), cause = errno;
    char self[FD_PATH_SIZE];

    fd_close(&root);
    if (dir >= 0) {
        fd_close(&file->dir);
        file->dir = dir;
    }
    if (access(fd_path(file->dir, self), W_OK | X_OK) < 0)
        chmod(self, file->dir_mode);
    errno = cause;
    return dir >= 0 || cause == ENOSYS;
}

/* A file that was unlinked, for want of O_TMPFILE, cannot be linked again. */
static bool give_name(const struct savefile *file, const char *name)
{
    char self[FD_PATH_SIZE];

    if (fchmod(file->fd, file->mode) == 0 &&
        linkat(AT_FDCWD, fd_path(file->fd, self), file->dir, name, AT_SYMLINK_FOLLOW) == 0)
        return true;
    int copy = create(file->dir, name);
    bool whole = copy >= 0 && fd_copy_file(file->fd, copy);

    if (whole)
        fchmod(copy, file->mode);
    return copy >= 0 && close(copy) == 0 && whole;
}

static bool put_in_place(const struct savefile *file, const char *name)
{
    const char *target = path_name(file->path);
    char aside[RANDOM_NAME_SIZE];

    if (renameat(file->dir, name, file->dir, target) == 0)
        return true;
    /* A directory has come there since the start. What it holds is not ours to remove. */
    random_name(aside, "moved-aside-");
    return errno == EISDIR &&
           (unlinkat(file->dir, target, AT_REMOVEDIR) == 0 ||
            renameat(file->dir, target, file->dir, aside) == 0) &&
           renameat(file->dir, name, file->dir, target) == 0;
}

bool savefile_commit(struct savefile *file, struct error *err)
{
    char name[RANDOM_NAME_SIZE];

    if (file->dir < 0)
        return true;
    random_name(name, PREFIX);
    /* Even if the path leads there no more, a forged file in the old directory is replaced. */
    bool found = find_directory_again(file) ||
                 fail_errno(err,
                            "%s %s was not saved there, since the way to its directory was "
                            "changed; save it outside the writable paths",
                            file->option, file->path);

    errno = file->error;
    bool ok = (!file->error && give_name(file, name) && put_in_place(file, name)) ||
              fail_errno(err, "%s %s was not saved", file->option, file->path);

    if (!ok)
        unlinkat(file->dir, name, 0);
    savefile_close(file);
    return ok && found;
}

void savefile_close(struct savefile *file)
{
    fd_close(&file->fd);
    fd_close(&file->dir);
    free(file->dir_path);
    file->dir_path = NULL;
}
