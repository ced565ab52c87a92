#include "base/lockdir.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/strings.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define PREFIX "sbxrun-run-"
#define ATTEMPTS 100

/* Opens and locks a directory. Fails unless it is ours, is unlocked, and still has that name. */
static int lock(int parent, const char *name)
{
    AUTO_FD int fd = dir_open(parent, name);
    struct stat held, named;

    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0)
        return -1;
    if (fstat(fd, &held) < 0 || fstatat(parent, name, &named, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (held.st_ino != named.st_ino || held.st_uid != geteuid()) {
        errno = EPERM;
        return -1;
    }
    return fd_take(&fd);
}

bool lockdir_create(struct lockdir *lockdir, int parent)
{
    lockdir->fd = -1;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        random_name(lockdir->name, PREFIX);
        if (mkdirat(parent, lockdir->name, S_IRWXU) < 0)
            return false;
        lockdir->fd = lock(parent, lockdir->name);
        if (lockdir->fd >= 0)
            return true;

        /* Between mkdir and flock, another run's sweep may take it for a dead one. */
        int cause = errno;
        unlinkat(parent, lockdir->name, AT_REMOVEDIR);
        errno = cause;
        if (cause != ENOENT && cause != EWOULDBLOCK)
            break;
    }
    return false;
}

bool lockdir_remove(struct lockdir *lockdir, int parent, lockdir_remover *remove)
{
    bool removed = lockdir->fd < 0 || remove(parent, lockdir->name);

    fd_close(&lockdir->fd);
    return removed;
}

void lockdir_sweep(int parent, lockdir_remover *remove)
{
    struct dir_reader reader;

    dir_start(&reader, parent);
    for (const char *name; (name = dir_next(&reader));) {
        AUTO_FD int fd = starts_with(name, PREFIX) ? lock(parent, name) : -1;

        if (fd >= 0)
            remove(parent, name);
    }
}
