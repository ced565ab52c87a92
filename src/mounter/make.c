#include "mounter/make.h"

#include "base/alloc.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/path.h"
#include "proto/tempdir.h"

#include <fcntl.h>
#include <unistd.h>

/* A mount that is made, and that others may yet be made beneath. */
struct outer {
    const struct mount *mount;
    int top;
};

struct maker {
    struct site *site;
    const struct mounts *mounts;
    struct outer *outers; /* a stack, with the root at the bottom */
    size_t depth;
    size_t overlays; /* so far */
    int new_root;    /* or -1 if bwrap's will do */
};

/* A directory that is hidden but for what lies beneath it is an empty tmpfs, like a skeleton. */
static bool is_skeleton(const struct maker *maker, const struct mount *mount)
{
    return mount->kind == MOUNT_SKELETON ||
           (mount->kind == MOUNT_HIDE && mount_has_children(maker->mounts, mount));
}

static int make_overlay(struct maker *maker, int lower)
{
    AUTO_FREE char *upper_name = xasprintf(TEMP_UPPER, maker->overlays);
    AUTO_FREE char *work_name = xasprintf(TEMP_WORK, maker->overlays++);
    AUTO_FD int upper = dir_open(maker->site->temp, upper_name);
    AUTO_FD int work = upper < 0 ? -1 : dir_open(maker->site->temp, work_name);
    int tree = work < 0 ? -1 : tree_overlay(lower, upper, work);

    if (tree < 0 && work >= 0)
        maker->site->failure = MOUNTER_NO_OVERLAY;
    return tree;
}

static int copy_from_host(struct maker *maker, const struct mount *mount)
{
    struct namespaces *namespaces = &maker->site->namespaces;

    if (!namespaces_go(namespaces, namespaces->host))
        return -1;
    AUTO_FD int source = dir_open_beneath(namespaces->host_root, mount->source, O_PATH);

    if (source < 0)
        return -1;
    if (mount->kind == MOUNT_OVERLAY)
        return make_overlay(maker, source);
    if (mount->kind == MOUNT_DEVICE)
        return tree_copy(source, TREE_DEVICES);
    return tree_copy(source, mount_kinds[mount->kind].writable ? TREE_WRITABLE : TREE_READ_ONLY);
}

/* bwrap has made these two, and a read-only view of the host as the root. */
static bool is_bwraps(const struct mount *mount)
{
    return mount->kind == MOUNT_PROC || mount->kind == MOUNT_DEV;
}

static int make_tree(struct maker *maker, const struct mount *mount)
{
    if (is_bwraps(mount))
        return dir_open_beneath(maker->site->root, mount->path, O_PATH);
    if (mount->kind == MOUNT_FILE)
        return site_mask(maker->site, mount, false);
    if (mount->kind == MOUNT_MEMORY || is_skeleton(maker, mount))
        return tree_tmpfs(0755);
    return copy_from_host(maker, mount);
}

/* Opens the directory that holds a mount's path. In the sandbox's own files it makes it, too. */
static int open_parent(const struct maker *maker, const struct mount *mount, bool *is_own)
{
    const struct outer *outer = &maker->outers[maker->depth - 1];
    AUTO_FREE char *parent = path_parent(mount->path);
    const char *rest = parent + strlen(outer->mount->path);

    *is_own = !mount_kinds[outer->mount->kind].shows_host;
    if (*is_own)
        return dir_make_beneath(outer->top, rest);
    return dir_open_beneath(outer->top, rest, O_PATH | O_DIRECTORY);
}

/* Makes a mount point, or a link or directory that is no mount. One that is there will do. */
static bool make_node(int parent, const struct mount *mount, bool is_dir)
{
    const char *name = path_name(mount->path);
    int made;

    if (mount->kind == MOUNT_LINK)
        made = symlinkat(mount->source, parent, name);
    else if (is_dir)
        made = mkdirat(parent, name, mount->kind == MOUNT_DIR ? 01777 : 0755);
    else
        made = mknodat(parent, name, S_IFREG | 0644, 0);
    return made == 0 || errno == EEXIST;
}

static bool make_mask(struct maker *maker, const struct mount *mount)
{
    const struct outer *outer = &maker->outers[maker->depth - 1];
    AUTO_FD int place =
        dir_open_beneath(outer->top, mount->path + strlen(outer->mount->path), O_PATH);
    struct stat found;

    if (place < 0 && !path_is_missing(errno))
        return false;
    if (place >= 0 && fstat(place, &found) < 0)
        return false;
    if (place >= 0 && !S_ISLNK(found.st_mode)) {
        AUTO_FD int tree = site_mask(maker->site, mount, S_ISDIR(found.st_mode));

        if (site_attach(maker->site, tree, place))
            return true;
        if (tree < 0 || errno != ENOENT)
            return false;
    }
    /* The host has removed or replaced the file since the plan. protect.c covers what comes. */
    maker->site->skipped_mask = true;
    return true;
}

static bool make_one(struct maker *maker, const struct mount *mount)
{
    bool is_own;

    if (mount->kind == MOUNT_HIDE && !is_skeleton(maker, mount))
        return make_mask(maker, mount);
    AUTO_FD int parent = open_parent(maker, mount, &is_own);

    if (parent < 0)
        return false;
    if (!mount_kinds[mount->kind].is_mount)
        return !is_own || make_node(parent, mount, true);
    AUTO_FD int tree = make_tree(maker, mount);
    struct stat found;

    if (tree < 0 || fstat(tree, &found) < 0)
        return false;
    /* The plan named a real path, so a symlink there has been swapped in since. */
    errno = ELOOP;
    if (S_ISLNK(found.st_mode) || (is_own && !make_node(parent, mount, S_ISDIR(found.st_mode))))
        return false;
    AUTO_FD int place = dir_open_beneath(parent, path_name(mount->path), O_PATH);

    if (place < 0 || !site_attach(maker->site, tree, place))
        return false;
    maker->outers[maker->depth++] = (struct outer){mount, fd_take(&tree)};
    return true;
}

static bool adopt(struct maker *maker, const struct mount *mount)
{
    int top = dir_open_beneath(maker->site->root, mount->path, O_PATH);

    maker->outers[maker->depth++] = (struct outer){mount, top};
    return top >= 0;
}

/* A new root is built on bwrap's /tmp, which bwrap needs the host to have. */
static bool make_root(struct maker *maker, const struct mount *root)
{
    struct namespaces *namespaces = &maker->site->namespaces;

    if (root->kind == MOUNT_READ)
        return adopt(maker, root);
    maker->new_root = make_tree(maker, root);
    if (maker->new_root < 0 || !namespaces_go(namespaces, namespaces->sandbox))
        return false;

    AUTO_FD int place = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (place < 0 || !tree_attach(maker->new_root, place))
        return false;
    maker->outers[maker->depth++] = (struct outer){root, dup(maker->new_root)};
    return maker->outers->top >= 0;
}

static bool make_next(struct maker *maker, const struct mount *mount)
{
    if (mount == maker->mounts->items)
        return make_root(maker, mount);
    if (is_bwraps(mount) && maker->new_root < 0)
        return adopt(maker, mount);
    return make_one(maker, mount);
}

/* Leaves each outer mount that does not hold `path`; with NULL, all. A skeleton is then whole. */
static bool leave_outers(struct maker *maker, const char *path, struct error *err)
{
    struct namespaces *namespaces = &maker->site->namespaces;

    for (; maker->depth > 0; maker->depth--) {
        const struct outer *outer = &maker->outers[maker->depth - 1];

        if (path && path_within(path, outer->mount->path))
            break;
        AUTO_FD int top = outer->top;

        if (is_skeleton(maker, outer->mount) &&
            (!namespaces_go(namespaces, namespaces->sandbox) || !tree_seal(top)))
            return fail_errno(err, "cannot make %s read-only in the sandbox", outer->mount->path);
    }
    return true;
}

bool make_mounts(struct site *site, const struct mounts *mounts, struct error *err)
{
    AUTO_FREE struct outer *outers = xcalloc(mounts->count, sizeof(*outers));
    struct maker maker = {.site = site, .mounts = mounts, .outers = outers, .new_root = -1};

    FOR_EACH_MOUNT (mount, mounts) {
        if (!leave_outers(&maker, mount->path, err))
            return false;
        if (!make_next(&maker, mount))
            return fail_errno(err, "cannot mount %s in the sandbox", mount->path);
    }
    if (!leave_outers(&maker, NULL, err))
        return false;
    if (maker.new_root >= 0 && !site_replace_root(site, maker.new_root))
        return fail_errno(err, "cannot give the sandbox its root directory");
    return true;
}
