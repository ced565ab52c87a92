#include "sys/lease.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sys/dir.h"
#include "sys/fd.h"
#include "sys/strings.h"

#define PREFIX "sbxrun-run-"
#define ATTEMPTS 100

/* The directory, locked, if it is ours, free, and still has that name. */
static int lock(int parent, const char *name)
{
    struct stat held, named;
    int fd = dir_open(parent, name);

    if (fd < 0)
        return -1;
    if (flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &held) < 0 ||
        fstatat(parent, name, &named, AT_SYMLINK_NOFOLLOW) < 0) {
        fd_close(&fd);
    } else if (held.st_ino != named.st_ino || held.st_uid != geteuid()) {
        fd_close(&fd);
        errno = EPERM;
    }
    return fd;
}

bool lease_take(struct lease *lease, int parent)
{
    lease->fd = -1;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        random_name(lease->name, PREFIX);
        if (mkdirat(parent, lease->name, S_IRWXU) < 0)
            return false;
        lease->fd = lock(parent, lease->name);
        if (lease->fd >= 0)
            return true;

        /* Between mkdir and flock, another run's sweep may take it for a dead one. */
        int cause = errno;
        unlinkat(parent, lease->name, AT_REMOVEDIR);
        errno = cause;
        if (cause != ENOENT && cause != EWOULDBLOCK)
            break;
    }
    return false;
}

bool lease_release(struct lease *lease, int parent, lease_remover *remove)
{
    bool removed = lease->fd < 0 || remove(parent, lease->name);

    fd_close(&lease->fd);
    return removed;
}

void lease_sweep(int parent, lease_remover *remove)
{
    struct dir_reader reader;

    dir_start(&reader, parent);
    for (const char *name; (name = dir_next(&reader));) {
        int fd = starts_with(name, PREFIX) ? lock(parent, name) : -1;

        if (fd >= 0)
            remove(parent, name);
        fd_close(&fd);
    }
}
