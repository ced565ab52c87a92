#include "changes/save.h"

#include "base/alloc.h"
#include "base/lockdir.h"
#include "base/resolve.h"
#include "base/stall.h"
#include "changes/content.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#define UNNAMED "new"

struct saving {
    struct manifest manifest;
    int contents;
    uint64_t began_ns;
};

static bool check_empty(const char *path, dev_t parent_device, struct error *err)
{
    AUTO_FD int dir = dir_open(AT_FDCWD, path);
    struct dir_reader reader;
    struct stat found;

    if (dir < 0 && errno == ENOENT)
        return true;
    if (dir < 0 || fstat(dir, &found) < 0)
        return fail(err, "it cannot be used (%m); name a directory that is missing or empty");
    dir_start(&reader, dir);
    if (dir_next(&reader) || reader.failed)
        return fail(err, "it is not empty; remove it, or name another");
    if (found.st_dev != parent_device)
        return fail(err, "it is a mount point; name a directory within it");
    return true;
}

static bool check(struct save_place *place, const char *path, const struct strings *writable,
                  struct error *err)
{
    GUARD_STALL(path);
    AUTO_FREE char *parent = path_parent(path);
    AUTO_RESOLVED struct resolved dir = {0};

    if (!resolve(parent, &dir) || access(dir.path, R_OK | W_OK | X_OK) < 0)
        return fail(err, "cannot write in %s (%m); make it, or name another place", parent);
    if (!resolved_is_trusted(&dir, writable, err))
        return false;

    AUTO_FREE char *real = path_join(dir.path, path_name(path));

    if (!check_empty(real, dir.stat.st_dev, err))
        return false;
    place->path = xstrdup(real);
    return true;
}

bool save_check(struct save_place *place, const struct caller *caller,
                const struct strings *writable, struct error *err)
{
    AUTO_FREE char *path = place->asked ? caller_expand(caller, place->asked) : NULL;

    if (path && !check(place, path, writable, err))
        return fail(err, "--save-changes %s: %s", place->asked, err->text);
    return true;
}

/* Whether what the host has now may not be what the command started from. */
static bool host_has_changed(const struct walk *walk, const struct difference *it)
{
    const struct saving *saving = walk->context;
    uint64_t since = (walk->overlays->started_at + 1) * 1000000;
    struct stat dir;

    /* A read-only directory that is listed only for its entries' sake. */
    if (S_ISDIR(it->before.st_mode) && it->before.st_mode == it->now.st_mode)
        return false;
    if (it->before.st_mode)
        return MAX(nanoseconds(it->before.st_ctim), it->moved_ns) >= since;
    if (nanoseconds(it->now.st_mtim) < since)
        return false;

    /* The command wrote to a copy of a host's file that has no such name now. */
    char link[FD_PATH_SIZE];
    AUTO_FREE char *upper = path_join(fd_path(it->upper, link), it->name);

    if (it->lower < 0 || lgetxattr(upper, "user.overlay.origin", NULL, 0) < 0 ||
        fstat(it->lower, &dir) < 0)
        return false;
    return nanoseconds(dir.st_mtim) >= since && nanoseconds(dir.st_mtim) < saving->began_ns;
}

/* A sparse file can be far larger than any disk, and must not take hours to sum. */
static bool has_room(int contents, off_t size)
{
    struct statvfs disk;

    if (fstatvfs(contents, &disk) < 0)
        return false;
    errno = ENOSPC;
    return disk.f_blocks == 0 || (uint64_t)size / disk.f_frsize <= disk.f_bavail;
}

static bool copy_content(int contents, const struct difference *it, int copy, char sum[SUM_SIZE])
{
    AUTO_BUF struct buf target = {0};

    if (S_ISREG(it->now.st_mode)) {
        AUTO_FD int file = content_open_own(it->upper, it->name);

        return file >= 0 && has_room(contents, it->now.st_size) && content_sum(file, copy, sum);
    }
    if (!content_read_link(it->upper, it->name, &target))
        return false;
    SHA256Data((const uint8_t *)target.data, target.len, sum);
    return fd_write_all(copy, target.data, target.len);
}

static bool store(int contents, const struct difference *it, char sum[SUM_SIZE])
{
    AUTO_FD int copy =
        openat(contents, UNNAMED, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);

    if (copy < 0 || !copy_content(contents, it, copy, sum) || close(fd_take(&copy)) < 0)
        return false;
    /* Many files have the same bytes, and a rename over a file makes ext4 flush it. */
    if (faccessat(contents, sum, F_OK, 0) == 0)
        return unlinkat(contents, UNNAMED, 0) == 0;
    return renameat(contents, UNNAMED, contents, sum) == 0;
}

static bool save_one(const struct walk *walk, const struct difference *it, struct error *err)
{
    struct saving *saving = walk->context;
    const char *lower = walk->overlays->lowers->items[it->overlay];
    AUTO_FREE char *path = xasprintf("%s%s", strcmp(lower, "/") == 0 ? "" : lower, it->path);
    struct saved_change change = {.after = state_of(&it->now)};
    struct stat found;

    if (saving->manifest.count == MANIFEST_MOST_CHANGES)
        return fail(err, "there are over %d changes, which is the limit", MANIFEST_MOST_CHANGES);
    if (strlen(path) >= PATH_MAX)
        return fail(err, "a path is too long: %.200s...", path);
    if (!state_read(it->lower, it->name, &found, &change.before))
        return fail_errno(err, "cannot read %.1000s", path);
    if (host_has_changed(walk, it) || nanoseconds(found.st_ctim) != nanoseconds(it->before.st_ctim))
        change.before = (struct file_state){.type = FILE_UNKNOWN};
    if (change.after.type == FILE_REGULAR)
        change.modified_ns = nanoseconds(it->now.st_mtim);
    if ((change.after.type == FILE_REGULAR || change.after.type == FILE_LINK) &&
        !store(saving->contents, it, change.after.sum))
        return fail_errno(err, "cannot copy %.1000s", path);
    change.path = xstrdup(path);
    manifest_add(&saving->manifest, &change);
    return true;
}

static bool fill(int dir, struct saving *saving, const struct overlays *overlays, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    AUTO_FD int contents = dir_make_beneath(dir, CONTENTS_NAME);

    saving->contents = contents;
    if (contents < 0)
        return fail_errno(err, "cannot make a directory");
    if (!walk_overlays(&(struct walk){save_one, saving, overlays, true}, err))
        return false;
    manifest_format(&saving->manifest, &text);

    AUTO_FD int fd =
        openat(dir, MANIFEST_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);

    if (text.len > MANIFEST_LARGEST)
        return fail(err, "the list of changes is over 512M, which is the limit");
    if (fd < 0 || !fd_write_all(fd, text.data, text.len) || close(fd_take(&fd)) < 0)
        return fail_errno(err, "cannot write the list");
    return true;
}

/* What has come under that name since the check may be the command's forgery, so it must go. */
static bool put_in_place(int parent, const char *from, const char *name)
{
    char aside[RANDOM_NAME_SIZE];

    if (renameat(parent, from, parent, name) == 0)
        return true;
    if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR)
        return false;
    random_name(aside, "moved-aside-");
    return renameat(parent, name, parent, aside) == 0 && renameat(parent, from, parent, name) == 0;
}

static bool save(const char *path, const struct overlays *overlays, struct error *err)
{
    AUTO_FREE char *parent_path = path_parent(path);
    AUTO_FD int root = open("/", O_PATH | O_CLOEXEC);
    AUTO_FD int parent = dir_open_beneath(root, parent_path, O_RDONLY | O_DIRECTORY);
    struct timespec now;
    struct lockdir staging;

    /* The clock that dates files. */
    clock_gettime(CLOCK_REALTIME_COARSE, &now);

    struct saving saving = {.began_ns = nanoseconds(now)};

    if (parent >= 0)
        lockdir_sweep(parent, dir_remove_tree);
    if (parent < 0 || !lockdir_create(&staging, parent))
        return fail_errno(err, "cannot make a directory in %s", parent_path);

    bool saved = fill(staging.fd, &saving, overlays, err);

    if (saved && !put_in_place(parent, staging.name, path_name(path)))
        saved = fail_errno(err, "cannot give it its name");
    if (saved)
        fd_close(&staging.fd);
    lockdir_remove(&staging, parent, dir_remove_tree);
    manifest_free(&saving.manifest);
    return saved;
}

bool save_changes(const struct save_place *place, const struct overlays *overlays,
                  struct error *err)
{
    if (place->path && !save(place->path, overlays, err))
        return fail(err, "--save-changes %s was not saved: %s", place->asked, err->text);
    return true;
}
