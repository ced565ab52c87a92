#include "supervisor/launch/remount.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/process.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* No event tells of a path that was renamed away, or that was removed and has come back. */
#define LOOK_EVERY_MS 1000
#define LOOK_FOR_MISSING_MS 100
#define MOUNT_WITHIN_MS 5000
#define MOST_TRIES 16

enum state { STATE_COVERED, STATE_MISSING, STATE_BARE };

/* Whether it protects something, and stands on a file of the host's. */
static bool is_at_risk(const struct mounts *mounts, const struct mount *mount)
{
    if (mount == mounts->items || !(mount_kinds[mount->kind].protects || mount_is_pin(mount)))
        return false;
    AUTO_FREE char *parent = path_parent(mount->path);
    enum mount_kind outer = mounts_find(mounts, parent)->kind;

    return outer == MOUNT_WRITE || outer == MOUNT_READ;
}

static void add_at_risk(struct remount *remount, const struct view *view, const struct mounts *list)
{
    FOR_EACH_MOUNT (mount, list)
        if (is_at_risk(&view->mounts, mount))
            mounts_add(&remount->at_risk, mount->kind, mount->rank, mount->path, mount->source,
                       NULL);
}

bool remount_start(struct remount *remount, const struct view *view, const struct tempdir *temp,
                   int proc, struct error *err)
{
    add_at_risk(remount, view, &view->mounts);
    add_at_risk(remount, view, &view->aliases);
    remount->temp = temp;
    remount->proc = proc;
    remount->table = openat(proc, "1/mountinfo", O_RDONLY | O_CLOEXEC);
    remount->next_at = clock_after(clock_now(), LOOK_FOR_MISSING_MS);
    return remount->table >= 0 || fail_errno(err, "cannot watch the sandbox's mounts");
}

void remount_watch(const struct remount *remount, struct loop *loop)
{
    loop_watch(loop, remount->table, POLLPRI);
    loop_wake_at(loop, remount->table >= 0 ? remount->next_at : NEVER);
}

bool remount_is_due(const struct remount *remount, const struct loop *loop)
{
    return remount->table >= 0 &&
           (loop->now >= remount->next_at || loop_ready(loop, remount->table, POLLPRI));
}

/* Before Linux 5.8 the kernel does not say, and the path counts as covered. */
static enum state examine(int place, struct statx *found)
{
    if (place < 0 || statx(place, "", AT_EMPTY_PATH, STATX_TYPE, found) < 0)
        return STATE_MISSING;
    return (found->stx_attributes_mask & ~found->stx_attributes & STATX_ATTR_MOUNT_ROOT)
               ? STATE_BARE
               : STATE_COVERED;
}

static int copy_tree(int dir, const char *name)
{
    return (int)syscall(SYS_open_tree, dir, name, OPEN_TREE_CLONE | AT_RECURSIVE | AT_EMPTY_PATH);
}

/* Whoever made a user namespace has every capability in it. `mask` may be NULL. */
static _Noreturn void child_mount(int proc, int place, const char *mask, bool read_only)
{
    struct mount_attr attributes = {.attr_set = read_only ? MOUNT_ATTR_RDONLY : 0};
    int inside = openat(proc, "1/ns/mnt", O_RDONLY | O_CLOEXEC), tree = -1;

    /* A mount can be copied only within one's own namespace, and the masks are out here. */
    if (setns(ioctl(inside, NS_GET_USERNS), CLONE_NEWUSER) == 0 &&
        (mask ? unshare(CLONE_NEWNS) : setns(inside, CLONE_NEWNS)) == 0)
        tree = mask ? copy_tree(AT_FDCWD, mask) : copy_tree(place, "");
    if (tree >= 0 && setns(inside, CLONE_NEWNS) == 0 &&
        syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes,
                sizeof(attributes)) == 0)
        syscall(SYS_move_mount, tree, "", place, "",
                MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
    _exit(0);
}

/* False if trying again is no use. */
static bool cover(const struct remount *remount, const struct mount *mount, int place, bool is_dir)
{
    const char *name = is_dir ? TEMP_EMPTY_DIR : TEMP_EMPTY_FILE;
    char *mask = mount->kind == MOUNT_HIDE ? path_join(remount->temp->path, name) : NULL;
    int pid = !mask || tempdir_make_mask(remount->temp, is_dir) ? fork() : -1;

    if (pid == 0)
        child_mount(remount->proc, place, mask, mount_kinds[mount->kind].protects);
    free(mask);
    if (pid < 0 || process_reap_all(pid, clock_after(clock_now(), MOUNT_WITHIN_MS)))
        return pid > 0;
    process_end(pid, MOUNT_WITHIN_MS);
    return false;
}

/* The host may replace the file again meanwhile, so it takes a few tries. */
static enum state protect_again(const struct remount *remount, int root, const struct mount *mount)
{
    for (int tries = 0;; tries++) {
        int place = mount->kind == MOUNT_HIDE ? dir_open_in_root(root, mount->path, O_PATH)
                                              : dir_open_beneath(root, mount->path, O_PATH);
        struct statx found;
        enum state state = examine(place, &found);
        bool again = state == STATE_BARE && tries < MOST_TRIES &&
                     cover(remount, mount, place, S_ISDIR(found.stx_mode));

        fd_close(&place);
        if (!again)
            return state;
    }
}

bool remount_all(struct remount *remount, struct error *err)
{
    AUTO_FD int root = openat(remount->proc, "1/root", O_PATH | O_DIRECTORY | O_CLOEXEC);

    remount->next_at = clock_after(clock_now(), LOOK_EVERY_MS);
    FOR_EACH_MOUNT (mount, &remount->at_risk) {
        enum state state = protect_again(remount, root, mount);

        if (state == STATE_BARE)
            return fail(err,
                        "the sandbox was ended, since %s was replaced on the host and could not be "
                        "protected again; run the command again",
                        mount->path);
        if (state == STATE_MISSING)
            remount->next_at = clock_after(clock_now(), LOOK_FOR_MISSING_MS);
    }
    return true;
}

void remount_free(struct remount *remount)
{
    fd_close(&remount->table);
    mounts_free(&remount->at_risk);
}
