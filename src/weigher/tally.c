#include "weigher/tally.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/path.h"
#include "proto/tempdir.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#define BLOCK_BYTES (4 * KIB)
#define MOST_DEPTH 256
#define HIDDEN_MS 200
#define DELETED " (deleted)"

static bool is_on_disk(const struct mount *mount)
{
    return mount->kind == MOUNT_DISK || mount->kind == MOUNT_HOME || mount->kind == MOUNT_WRITE ||
           mount->kind == MOUNT_OVERLAY;
}

/* False for one such as /proc, which stores nothing. */
static bool add_disk(struct tally *tally, int fd, dev_t device)
{
    struct statfs use;

    for (size_t i = 0; i < tally->disk_count; i++)
        if (tally->disks[i].device == device)
            return true;
    if (fstatfs(fd, &use) == 0 && use.f_blocks == 0)
        return false;
    tally->disks = xgrow(tally->disks, tally->disk_count, sizeof(*tally->disks));
    tally->disks[tally->disk_count++] = (struct disk){fcntl(fd, F_DUPFD_CLOEXEC, 0), device};
    return true;
}

void tally_init(struct tally *tally, const struct weigher_task *task)
{
    AUTO_STRINGS struct strings all = {0};
    size_t overlays = 0;

    *tally = (struct tally){.task = task};
    FOR_EACH_MOUNT (mount, task->mounts) {
        if (mount->kind == MOUNT_OVERLAY)
            strings_adopt(&all, xasprintf("%s/" TEMP_UPPER, task->temp_path, overlays++));
        else if (is_on_disk(mount) && !mount_is_pin(mount))
            strings_add(&all, mount->source);
    }
    strings_sort(&all);
    for (size_t i = 0; i < all.count; i++) {
        AUTO_FD int fd = open(all.items[i], O_PATH | O_NOFOLLOW | O_CLOEXEC);
        struct stat found;

        if (fstat(fd, &found) == 0)
            add_disk(tally, fd, found.st_dev);
        if (!path_within_any(all.items[i], &tally->roots))
            strings_add(&tally->roots, all.items[i]);
    }
}

static void add_file(struct tally *tally, const struct stat *found)
{
    tally->files = xgrow(tally->files, tally->file_count, sizeof(*tally->files));
    tally->files[tally->file_count++] = (struct weighed){
        found->st_dev, found->st_ino, MAX((uint64_t)found->st_blocks * 512, BLOCK_BYTES)};
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than MOST_DEPTH. */
static void add_tree(struct tally *tally, int parent, const char *name, unsigned depth)
{
    struct dir_reader reader;
    struct stat found;

    if (fstatat(parent, name, &found, AT_SYMLINK_NOFOLLOW) < 0) {
        tally->is_blind |= !path_is_missing(errno);
        return;
    }
    add_file(tally, &found);
    if (!S_ISDIR(found.st_mode))
        return;

    errno = ENAMETOOLONG;
    AUTO_FD int dir = depth < MOST_DEPTH ? dir_open(parent, name) : -1;

    /* The command cannot fill another user's directory that is closed to it. */
    if (dir < 0 && errno == EACCES)
        tally->is_blind |= found.st_uid == getuid() || faccessat(parent, name, X_OK, 0) == 0;
    else if (dir < 0)
        tally->is_blind |= !path_is_missing(errno);
    if (dir < 0 || (!add_disk(tally, dir, found.st_dev) && depth > 0))
        return;
    dir_start(&reader, dir);
    for (const char *entry; (entry = dir_next(&reader));)
        add_tree(tally, dir, entry, depth + 1);
    tally->is_blind |= reader.failed && errno != ENOENT;
}

static void add_if_deleted(struct tally *tally, int fds, const char *name)
{
    char path[PATH_MAX] = "";
    struct stat found;

    /* A name that is too long to read may be anywhere. */
    if (readlinkat(fds, name, path, sizeof(path) - 1) < 0 && errno != ENAMETOOLONG)
        return;
    if (*path && (!ends_with(path, DELETED) || starts_with(path, "/memfd:") ||
                  !is_on_disk(mounts_find(tally->task->mounts, path))))
        return;
    if (fstatat(fds, name, &found, 0) == 0 && S_ISREG(found.st_mode) && found.st_nlink == 0)
        add_file(tally, &found);
}

/* False if the process hides them, as one that is not dumpable does. */
static bool add_open_files(struct tally *tally, int pid)
{
    struct dir_reader reader;
    char path[32], byte;

    snprintf(path, sizeof(path), "%d/fd", pid);

    AUTO_FD int fds = dir_open(tally->task->proc, path);

    /* A zombie's are closed to us too, but it has no program and no files. */
    snprintf(path, sizeof(path), "%d/exe", pid);
    if (fds < 0)
        return readlinkat(tally->task->proc, path, &byte, 1) < 0 &&
               (errno == ENOENT || errno == ESRCH);
    dir_start(&reader, fds);
    for (const char *name; (name = dir_next(&reader));)
        add_if_deleted(tally, fds, name);
    return true;
}

static void add_all_open_files(struct tally *tally)
{
    /* Its own, since the supervisor moves the offset of the one that they share. */
    AUTO_FD int proc = dir_open(tally->task->proc, ".");
    struct dir_reader reader;
    int hidden = 0;

    dir_start_at_pids(&reader, proc);
    for (int pid; (pid = dir_next_number(&reader)) > 0;)
        if (pid != 1 && !add_open_files(tally, pid) && !hidden)
            hidden = pid;
    /* Every job is like that for a moment, before its exec. */
    if (hidden != tally->hidden_pid)
        tally->hidden_since = clock_now();
    tally->hidden_pid = hidden;
    tally->is_blind |=
        reader.failed || (hidden && clock_now() >= clock_after(tally->hidden_since, HIDDEN_MS));
}

static int compare(const void *left, const void *right)
{
    const struct weighed *a = left, *b = right;

    if (a->device != b->device)
        return a->device < b->device ? -1 : 1;
    return (a->inode > b->inode) - (a->inode < b->inode);
}

int64_t tally_walk(struct tally *tally)
{
    uint64_t total = 0;

    tally->is_blind = false;
    for (size_t i = 0; i < tally->roots.count; i++)
        add_tree(tally, AT_FDCWD, tally->roots.items[i], 0);
    add_all_open_files(tally);

    /* A file may have several names, or have been moved during the walk. */
    if (tally->file_count > 1)
        qsort(tally->files, tally->file_count, sizeof(*tally->files), compare);
    for (size_t i = 0; i < tally->file_count; i++)
        if (i == 0 || compare(&tally->files[i], &tally->files[i - 1]) != 0)
            total += tally->files[i].bytes;
    free_pointer(&tally->files);
    tally->file_count = 0;
    return (int64_t)total;
}

int64_t tally_used(const struct tally *tally)
{
    uint64_t total = 0;
    struct statfs use;

    for (size_t i = 0; i < tally->disk_count; i++)
        if (fstatfs(tally->disks[i].fd, &use) == 0)
            total += (use.f_blocks - use.f_bfree) * (uint64_t)use.f_frsize +
                     (use.f_files - use.f_ffree) * BLOCK_BYTES;
    return (int64_t)total;
}
