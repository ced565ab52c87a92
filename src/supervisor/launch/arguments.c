#include "supervisor/launch/arguments.h"

#include "base/alloc.h"
#include "base/path.h"
#include "supervisor/launch/tempdir.h"

#include <unistd.h>

struct builder {
    const char *temp;
    struct strings *arguments;
    size_t overlays;
    struct strings late; /* what turns read-only once all that lies beneath it is mounted */
};

static void add_mask(struct builder *builder, const struct mount *mount)
{
    AUTO_FREE char *name = mount_mask_name(mount, S_ISDIR(mount->mode));

    /* A regular file, not /dev/null: git and tar choke on a device. */
    strings_add(builder->arguments, "--ro-bind");
    strings_adopt(builder->arguments, path_join(builder->temp, name));
    strings_add(builder->arguments, mount->path);
}

static void add_skeleton(struct builder *builder, const struct mount *mount)
{
    strings_add_all(builder->arguments, "--tmpfs", mount->path);
    strings_add_all(&builder->late, "--remount-ro", mount->path);
}

static void add_overlay(struct builder *builder, const struct mount *mount)
{
    size_t number = builder->overlays++;

    strings_add_all(builder->arguments, "--overlay-src", mount->source, "--overlay");
    strings_adopt(builder->arguments, xasprintf("%s/" TEMP_UPPER, builder->temp, number));
    strings_adopt(builder->arguments, xasprintf("%s/" TEMP_WORK, builder->temp, number));
    strings_add(builder->arguments, mount->path);
}

static void add_mount(struct builder *builder, const struct mount *mount, bool has_children)
{
    struct strings *arguments = builder->arguments;

    switch (mount->kind) {
    case MOUNT_LINK:
        strings_add_all(arguments, "--symlink", mount->source, mount->path);
        break;
    case MOUNT_DIR:
        strings_add_all(arguments, "--dir", mount->path);
        break;
    case MOUNT_PROC:
        strings_add_all(arguments, "--proc", mount->path);
        break;
    case MOUNT_DEV:
        strings_add_all(arguments, "--dev", mount->path);
        break;
    case MOUNT_MEMORY:
        strings_add_all(arguments, "--tmpfs", mount->path);
        break;
    case MOUNT_DISK:
    case MOUNT_HOME:
    case MOUNT_WRITE:
        strings_add_all(arguments, "--bind", mount->source, mount->path);
        break;
    case MOUNT_DEVICE:
        strings_add_all(arguments, "--dev-bind", mount->source, mount->path);
        break;
    case MOUNT_OVERLAY:
        add_overlay(builder, mount);
        break;
    case MOUNT_READ:
        strings_add_all(arguments, "--ro-bind", mount->source, mount->path);
        break;
    case MOUNT_FILE:
    case MOUNT_HIDE:
        if (has_children)
            add_skeleton(builder, mount);
        else
            add_mask(builder, mount);
        break;
    case MOUNT_SKELETON:
        add_skeleton(builder, mount);
        break;
    }
}

void arguments_build(const struct mounts *mounts, const struct policy *policy, const char *temp,
                     struct strings *arguments)
{
    struct builder builder = {.temp = temp, .arguments = arguments};

    /* No --die-with-parent: if it struck during the set-up, bwrap's child would hang. */
    strings_add_all(arguments, "--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts",
                    "--unshare-cgroup-try");
    if (!policy->net)
        strings_add(arguments, "--unshare-net");
    strings_add_all(arguments, "--as-pid-1", "--chdir", "/", "--cap-drop", "ALL");
    /* Root's init uses these two for init/readonly_proc.c, and then gives them up. */
    if (getuid() == 0)
        strings_add_all(arguments, "--cap-add", "CAP_SYS_ADMIN", "--cap-add", "CAP_SETPCAP");
    FOR_EACH_MOUNT (mount, mounts)
        add_mount(&builder, mount, mount_has_children(mounts, mount));
    strings_extend(arguments, &builder.late);
    strings_free(&builder.late);
}
