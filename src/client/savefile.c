#include "client/savefile.h"

#include "base/alloc.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/stall.h"

#include <fcntl.h>
#include <stdio.h>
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

static bool open_in(struct savefile *file, const char *parent, const struct strings *writable,
                    struct error *err)
{
    GUARD_STALL(parent);
    AUTO_RESOLVED struct resolved dir = {0};
    struct stat old = {0};

    if (!resolve(parent, &dir))
        return fail_errno(err, "cannot open its directory");
    if (!resolved_is_trusted(&dir, writable, err))
        return false;
    file->dir_path = xstrdup(dir.path);
    file->dir_mode = dir.stat.st_mode & ALLPERMS;
    file->dir = open(dir.path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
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
    if (!open_nameless(file))
        return fail_errno(err, "cannot write in its directory");
    return true;
}

bool savefile_open(struct savefile *file, const struct caller *caller,
                   const struct strings *writable, struct error *err)
{
    if (!file->path)
        return true;
    AUTO_FREE char *path = caller_expand(caller, file->path);
    AUTO_FREE char *parent = path_parent(path);

    file->mode = DEFFILEMODE & ~caller->umask;
    if (open_in(file, parent, writable, err))
        return true;
    savefile_close(file);
    return fail(err, "%s %s: %s", file->option, file->path, err->text);
}

bool savefile_start_worker(struct savefile *file, struct error *err)
{
    if (file->fd < 0)
        return true;
    file->worker = file_worker_start(file->fd);
    if (file->worker)
        return true;
    error_set_errno(err, "%s %s: cannot start a thread to write it", file->option, file->path);
    savefile_close(file);
    return false;
}

void savefile_write(struct savefile *file, struct span bytes)
{
    if (file->fd < 0 || file->error)
        return;
    if (file->worker)
        file_worker_write(file->worker, bytes);
    else if (!fd_write_all(file->fd, bytes.data, bytes.len))
        file->error = errno;
}

void savefile_watch(const struct savefile *file, struct loop *loop)
{
    file_worker_watch(file->worker, loop);
}

void savefile_step(struct savefile *file, const struct loop *loop)
{
    file_worker_step(file->worker, loop);
    if (file->error || !file_worker_error(file->worker))
        return;
    file->error = file_worker_error(file->worker);
    /* The file will not be kept, so free its disk space for the command. */
    file_worker_truncate(file->worker);
}

static void finish_writing(struct savefile *file)
{
    AUTO_LOOP struct loop loop = loop_new();

    while (file_worker_is_busy(file->worker)) {
        savefile_watch(file, &loop);
        loop_wait(&loop);
        savefile_step(file, &loop);
    }
}

/* The command may have put another directory at the path, or have locked this one. */
static bool find_directory_again(struct savefile *file)
{
    AUTO_FD int root = open("/", O_PATH | O_CLOEXEC);
    int dir = dir_open_beneath(root, file->dir_path, O_PATH | O_DIRECTORY), cause = errno;
    char self[FD_PATH_SIZE];

    if (dir >= 0) {
        fd_close(&file->dir);
        file->dir = dir;
    }
    if (access(fd_path(file->dir, self), W_OK | X_OK) < 0)
        chmod(self, file->dir_mode);
    errno = cause;
    return dir >= 0 || cause == ENOSYS;
}

/* Links the file, or else copies it: without O_TMPFILE it was unlinked, and cannot be linked. */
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
    if (errno != EISDIR)
        return false;
    /* A directory has come there since the start. What it holds is not ours to remove. */
    random_name(aside, "moved-aside-");
    if (unlinkat(file->dir, target, AT_REMOVEDIR) < 0 &&
        renameat(file->dir, target, file->dir, aside) < 0)
        return false;
    return renameat(file->dir, name, file->dir, target) == 0;
}

bool savefile_commit(struct savefile *file, struct error *err)
{
    char name[RANDOM_NAME_SIZE];

    if (file->dir < 0)
        return true;
    finish_writing(file);
    random_name(name, PREFIX);
    /* If the directory was moved, still save there, to replace a file that the command forged. */
    bool saved = find_directory_again(file);

    if (!saved)
        error_set_errno(err,
                        "%s %s was not saved there, since the way to its directory was "
                        "changed; save it outside the writable paths",
                        file->option, file->path);
    errno = file->error;
    if (file->error || !give_name(file, name) || !put_in_place(file, name)) {
        saved = fail_errno(err, "%s %s was not saved", file->option, file->path);
        unlinkat(file->dir, name, 0);
    }
    savefile_close(file);
    return saved;
}

void savefile_close(struct savefile *file)
{
    file_worker_end(&file->worker);
    fd_close(&file->fd);
    fd_close(&file->dir);
    free_pointer(&file->dir_path);
}
