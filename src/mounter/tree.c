#include "mounter/tree.h"

#include "base/fd.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HARMLESS (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)

bool namespaces_enter(struct namespaces *namespaces)
{
    if (namespaces->host >= 0)
        return true;
    /* The user who made a user namespace gets every capability in it by joining it. */
    AUTO_FD int owner = ioctl(namespaces->sandbox, NS_GET_USERNS);

    if (owner < 0 || setns(owner, CLONE_NEWUSER) < 0 || unshare(CLONE_NEWNS) < 0)
        return false;
    namespaces->host_root = open("/", O_PATH | O_CLOEXEC);
    if (namespaces->host_root < 0)
        return false;
    namespaces->host = namespaces->present = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    return namespaces->host >= 0;
}

bool namespaces_go(struct namespaces *namespaces, int namespace)
{
    if (namespace != namespaces->present && setns(namespace, CLONE_NEWNS) < 0)
        return false;
    namespaces->present = namespace;
    return true;
}

static bool set_attributes(int top, int flags, uint64_t attributes)
{
    /* struct mount_attr, whose first field has the attributes to set. */
    const uint64_t change[4] = {attributes};

    return syscall(SYS_mount_setattr, top, "", AT_EMPTY_PATH | flags, change, sizeof(change)) == 0;
}

int tree_copy(int source, enum tree_access access)
{
    static const uint64_t attributes[] = {
        [TREE_READ_ONLY] = HARMLESS | MOUNT_ATTR_RDONLY,
        [TREE_WRITABLE] = HARMLESS,
        [TREE_DEVICES] = MOUNT_ATTR_NOSUID,
    };
    AUTO_FD int tree = (int)syscall(SYS_open_tree, source, "",
                                    OPEN_TREE_CLONE | O_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH);

    if (tree < 0 || !set_attributes(tree, AT_RECURSIVE, attributes[access]))
        return -1;
    return fd_take(&tree);
}

/* `options` holds names and values in turn, and ends with NULL. A flag's value is NULL. */
static int new_file_system(const char *type, const char *const *options)
{
    AUTO_FD int context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);

    if (context < 0)
        return -1;
    for (; options[0]; options += 2)
        if (syscall(SYS_fsconfig, context, options[1] ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG,
                    options[0], options[1], 0) < 0)
            return -1;
    if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, HARMLESS);
}

int tree_tmpfs(mode_t mode)
{
    char octal[16];

    snprintf(octal, sizeof(octal), "%#o", (unsigned)mode);
    return new_file_system("tmpfs", (const char *[]){"source", "tmpfs", "mode", octal, NULL});
}

/* By their names in /proc, the layers need no quoting and are never too long. */
int tree_overlay(int lower, int upper, int work)
{
    char paths[3][FD_PATH_SIZE];

    return new_file_system("overlay", (const char *[]){"source", "overlay", "userxattr", NULL,
                                                       "lowerdir", fd_path(lower, paths[0]),
                                                       "upperdir", fd_path(upper, paths[1]),
                                                       "workdir", fd_path(work, paths[2]), NULL});
}

bool tree_attach(int tree, int place)
{
    return syscall(SYS_move_mount, tree, "", place, "",
                   MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
}

bool tree_seal(int top)
{
    return set_attributes(top, 0, MOUNT_ATTR_RDONLY);
}

/* pivot_root(2) puts the old root on top of the new one, from where it is then taken. */
bool tree_pivot(int top)
{
    const int detach = 2; /* MNT_DETACH: its header clashes with the kernel's on some systems */

    return fchdir(top) == 0 && syscall(SYS_pivot_root, ".", ".") == 0 &&
           syscall(SYS_umount2, ".", detach) == 0;
}
