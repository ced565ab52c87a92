#include "mounter/protect.h"

#include "base/alloc.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/resolve.h"

#include <fcntl.h>
#include <unistd.h>
#ifndef STATX_TYPE
#include <linux/stat.h>
#endif

/* AT_STATX_DONT_SYNC, so that no file server is asked. */
#define DONT_SYNC 0x4000

#define MOST_TRIES 16

enum state { STATE_COVERED, STATE_MISSING, STATE_BARE, STATE_UNKNOWN };

static bool is_at_risk(const struct mounts *mounts, const struct mount *mount)
{
    if (mount == mounts->items || !(mount_kinds[mount->kind].protects || mount_is_pin(mount)))
        return false;
    AUTO_FREE char *parent = path_parent(mount->path);

    return mount_kinds[mounts_find(mounts, parent)->kind].shows_host;
}

void protect_list(const struct view *view, struct mounts *at_risk)
{
    const struct mounts *lists[] = {&view->mounts, &view->aliases};

    for (size_t i = 0; i < COUNT(lists); i++)
        FOR_EACH_MOUNT (mount, lists[i])
            if (is_at_risk(&view->mounts, mount))
                mounts_add(at_risk, mount->kind, mount->rank, mount->path, mount->source, NULL)
                    ->stand_in = mount->stand_in;
}

/* A hidden path may have become a symlink. Then it is the file behind it that must be hidden. */
static int open_place(int root, const struct mount *mount)
{
    AUTO_RESOLVED struct resolved found = {0};

    if (mount->kind != MOUNT_HIDE)
        return dir_open_beneath(root, mount->path, O_PATH);
    if (!resolve_in(root, mount->path, &found))
        return -1;
    return dir_open_beneath(root, found.path, O_PATH);
}

static enum state examine(int place, struct statx *found)
{
    if (place < 0)
        return path_is_missing(errno) ? STATE_MISSING : STATE_UNKNOWN;
    if (syscall(SYS_statx, place, "", AT_EMPTY_PATH | DONT_SYNC, STATX_TYPE, found) < 0)
        return STATE_UNKNOWN;
    /* Before Linux 5.8 the kernel does not say. */
    errno = ENOSYS;
    if (!(found->stx_attributes_mask & STATX_ATTR_MOUNT_ROOT))
        return STATE_UNKNOWN;
    return (found->stx_attributes & STATX_ATTR_MOUNT_ROOT) ? STATE_COVERED : STATE_BARE;
}

/* The new file is copied from within the sandbox, so this can only take rights away. */
static int make_cover(struct site *site, const struct mount *mount, int place, bool is_dir)
{
    if (!site_enter(site))
        return -1;
    if (mount->kind == MOUNT_HIDE || mount->kind == MOUNT_FILE)
        return site_mask(site, mount, is_dir);
    if (!namespaces_go(&site->namespaces, site->namespaces.sandbox))
        return -1;
    return tree_copy(place, mount_is_pin(mount) ? TREE_WRITABLE : TREE_READ_ONLY);
}

/* The host may replace the file again meanwhile, so it takes a few tries. */
static enum state protect(struct site *site, const struct mount *mount)
{
    int cause = EBUSY;

    for (int tries = 0; tries < MOST_TRIES; tries++) {
        AUTO_FD int place = open_place(site->root, mount);
        struct statx found;
        enum state state = examine(place, &found);

        if (state != STATE_BARE)
            return state;
        AUTO_FD int tree = make_cover(site, mount, place, S_ISDIR(found.stx_mode));

        if (!site_attach(site, tree, place))
            cause = errno;
    }
    errno = cause;
    return STATE_BARE;
}

bool protect_all(struct site *site, const struct mounts *at_risk, bool *any_missing,
                 struct error *err)
{
    *any_missing = false;
    FOR_EACH_MOUNT (mount, at_risk) {
        enum state state = protect(site, mount);

        if (state == STATE_BARE)
            return fail(err,
                        "the sandbox was ended, since %s was replaced on the host and could not be "
                        "protected again (%m); run the command again, or see sbxrun --doctor",
                        mount->path);
        if (state == STATE_UNKNOWN)
            return fail(err,
                        "the sandbox was ended, since it could not be told whether %s is still "
                        "protected (%m); check that path, or see sbxrun --doctor",
                        mount->path);
        *any_missing |= state == STATE_MISSING;
    }
    return true;
}
