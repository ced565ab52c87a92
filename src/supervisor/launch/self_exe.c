#include "supervisor/launch/self_exe.h"

#include "base/alloc.h"
#include "base/fd.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define SELF "/proc/self/exe"
#define MEMFD_EXECUTABLE 0x10U

char *self_exe_find_path(const struct mounts *mounts)
{
    char path[PATH_MAX] = "";
    struct stat running, named;

    if (readlink(SELF, path, sizeof(path) - 1) < 0 || stat(SELF, &running) < 0 ||
        stat(path, &named) < 0 || !file_is_same(&running, &named))
        return NULL;
    const struct mount *mount = mounts_find(mounts, path);

    return mount->kind == MOUNT_READ && strcmp(mount->path, mount->source) == 0 ? xstrdup(path)
                                                                                : NULL;
}

static int sealed_copy(void)
{
    AUTO_FD int original = open(SELF, O_RDONLY | O_CLOEXEC);

    if (original < 0)
        return -1;
    AUTO_FD int copy = memfd_create("sbxrun", MFD_CLOEXEC | MFD_ALLOW_SEALING | MEMFD_EXECUTABLE);

    /* Before Linux 6.3 that flag is unknown, and every memfd is executable. */
    if (copy < 0 && errno == EINVAL)
        copy = memfd_create("sbxrun", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (copy < 0 || !fd_copy_file(original, copy))
        return -1;
    if (fcntl(copy, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) < 0)
        return -1;
    return fd_take(&copy);
}

bool self_exe_open(struct self_exe *exe, enum self_exe_kind *kind, const char *own_path,
                   struct error *err)
{
    exe->fd = -1;
    if (*kind == SELF_EXE_PATH && own_path) {
        snprintf(exe->path, sizeof(exe->path), "%s", own_path);
        return true;
    }
    if (*kind != SELF_EXE_ORIGINAL) {
        *kind = SELF_EXE_COPY;
        exe->fd = sealed_copy();
    }
    /* Only a ban on executable memfds, or a limit on file size, is a reason to do without a copy.
     */
    if (exe->fd < 0 && (errno == EACCES || errno == EPERM || errno == ENOSYS || errno == EFBIG))
        *kind = SELF_EXE_ORIGINAL;
    if (*kind == SELF_EXE_ORIGINAL)
        exe->fd = open(SELF, O_PATH | O_CLOEXEC);
    if (exe->fd < 0)
        return fail_errno(err, "cannot open sbxrun's own file");
    fd_path(exe->fd, exe->path);
    return true;
}
