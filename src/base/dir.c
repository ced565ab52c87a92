#include "base/dir.h"

#include "base/clock.h"
#include "base/fd.h"

#include <bsd/string.h>
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

/* The offset in /proc at which the processes begin: the kernel's FIRST_PROCESS_ENTRY. */
#define FIRST_PID_AT 256

void dir_start(struct dir_reader *reader, int fd)
{
    *reader = (struct dir_reader){.fd = fd, .failed = lseek(fd, 0, SEEK_SET) < 0};
}

void dir_start_at_pids(struct dir_reader *reader, int proc)
{
    *reader = (struct dir_reader){.fd = proc, .failed = lseek(proc, FIRST_PID_AT, SEEK_SET) < 0};
}

const char *dir_next(struct dir_reader *reader)
{
    for (;;) {
        if (reader->at == reader->len) {
            ssize_t len = syscall(SYS_getdents64, reader->fd, reader->block, sizeof(reader->block));

            reader->failed |= len < 0;
            if (len <= 0)
                return NULL;
            reader->at = 0;
            reader->len = (size_t)len;
        }
        const struct dirent64 *entry = (const void *)(reader->block + reader->at);

        reader->at += entry->d_reclen;
        reader->type = entry->d_type;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    }
}

int dir_next_number(struct dir_reader *reader)
{
    for (const char *name; (name = dir_next(reader));)
        if (name[0] >= '0' && name[0] <= '9')
            return (int)strtol(name, NULL, 10);
    return -1;
}

int dir_open(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* One name at a time, since openat2 is missing from old kernels and from some systemd units. */
static int walk(int top, const char *path, int flags, bool make)
{
    char names[PATH_MAX], *rest = names;
    AUTO_FD int held = -1;

    if (strlcpy(names, path + strspn(path, "/"), sizeof(names)) >= sizeof(names)) {
        errno = ENAMETOOLONG;
        return -1;
    }
    for (const char *name; (name = strsep(&rest, "/"));) {
        AUTO_FD int passed = fd_take(&held);
        int dir = passed < 0 ? top : passed;

        errno = EXDEV;
        if (strcmp(name, "..") == 0)
            return -1;
        if (make && *name && mkdirat(dir, name, 0755) < 0 && errno != EEXIST)
            return -1;
        held = openat(dir, *name ? name : ".",
                      (rest ? O_PATH | O_DIRECTORY : flags) | O_NOFOLLOW | O_CLOEXEC);
        if (held < 0)
            return -1;
    }
    return fd_take(&held);
}

int dir_open_beneath(int top, const char *path, int flags)
{
    return walk(top, path, flags, false);
}

int dir_make_beneath(int top, const char *path)
{
    return walk(top, path, O_PATH | O_DIRECTORY, true);
}

/* Before glibc 2.32, fchmodat cannot be told to follow no symlink. */
static bool make_accessible(int parent, const char *name)
{
    AUTO_FD int dir = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    char link[FD_PATH_SIZE];

    return dir >= 0 && chmod(fd_path(dir, link), S_IRWXU) == 0;
}

static bool remove_leaf(int parent, const char *name)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return true;
    return errno == EISDIR && unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

/* Opens a directory that is to be emptied, whatever its mode. */
static int open_to_empty(int parent, const char *name)
{
    int fd = dir_open(parent, name);

    if (fd < 0 && errno == EACCES && make_accessible(parent, name))
        fd = dir_open(parent, name);
    if (fd >= 0)
        fchmod(fd, S_IRWXU);
    return fd;
}

/* Moves a directory to the top of the tree, under a name that is free there. */
static bool hoist(int parent, const char *name, int top, unsigned long *serial)
{
    for (bool mode_changed = false;;) {
        char fresh[32];

        snprintf(fresh, sizeof(fresh), "%lx", (*serial)++);
        if (renameat(parent, name, top, fresh) == 0)
            return true;
        if (errno == EACCES && !mode_changed && make_accessible(parent, name))
            mode_changed = true;
        else if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR && errno != EINVAL)
            return false;
    }
}

/* Empties one child of the top, by removing or hoisting each entry. True on any progress. */
static bool flatten(int top, const char *child, unsigned long *serial)
{
    struct dir_reader reader;
    bool progress = false;
    AUTO_FD int fd = open_to_empty(top, child);

    if (fd < 0)
        return false;
    dir_start(&reader, fd);
    for (const char *name; (name = dir_next(&reader));)
        if (remove_leaf(fd, name) || hoist(fd, name, top, serial))
            progress = true;
    return remove_leaf(top, child) || progress;
}

/*
 * Deep directories are moved up rather than walked into. That takes two descriptors and no stack
 * at any depth, and never climbs through "..", which a rename could point elsewhere.
 */
bool dir_remove_tree(int parent, const char *name)
{
    unsigned long serial = 0;

    if (remove_leaf(parent, name))
        return true;
    AUTO_FD int top = open_to_empty(parent, name);
    for (bool progress = top >= 0; progress;) {
        struct dir_reader reader;

        progress = false;
        dir_start(&reader, top);
        for (const char *child; (child = dir_next(&reader));)
            if (remove_leaf(top, child) || flatten(top, child, &serial))
                progress = true;
    }
    return remove_leaf(parent, name);
}

void random_name(char name[RANDOM_NAME_SIZE], const char *prefix)
{
    uint64_t number;

    /* Early in a boot, the kernel may have no random bytes to give yet. */
    if (getrandom(&number, sizeof(number), GRND_NONBLOCK) != sizeof(number))
        number = clock_now() ^ clock_cpu() << 32;
    snprintf(name, RANDOM_NAME_SIZE, "%s%016" PRIx64, prefix, number);
}
