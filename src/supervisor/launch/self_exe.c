#include "supervisor/launch/self_exe.h"

#include "base/alloc.h"
#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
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
    int original = open(SELF, O_RDONLY | O_CLOEXEC), copy = -1;

    if (original >= 0)
        copy = memfd_create("sbxrun", MFD_CLOEXEC | MFD_ALLOW_SEALING | MEMFD_EXECUTABLE);
    if (copy < 0 && errno == EINVAL)
        copy = memfd_create("sbxrun", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (copy >= 0 &&
        (!fd_copy_file(original, copy) ||
         fcntl(copy, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) < 0))
        fd_close(&copy);
    fd_close(&original);
    return copy;
}

bool self_exe_open(struct self_exe *self_exe, enum self_exe_kind *kind, const char *own_path,
                   struct error *err)
{
    self_exe->fd = -1;
    if (*kind == SELF_EXE_PATH && own_path) {
        snprintf(self_exe->path, sizeof(self_exe->path), "%s", own_path);
        return true;
    }
    if (*kind != SELF_EXE_ORIGINAL) {
        self_exe->fd = sealed_copy();
        /* Only a policy against executable memfds, or a limit on file size, is a reason to go
         * without. */
        *kind = self_exe->fd < 0 &&
                        (errno == EACCES || errno == EPERM || errno == ENOSYS || errno == EFBIG)
                    ? SELF_EXE_ORIGINAL
                    : SELF_EXE_COPY;
    }
    if (*kind == SELF_EXE_ORIGINAL)
        self_exe->fd = open(SELF, O_PATH | O_CLOEXEC);
    fd_path(self_exe->fd, self_exe->path);
    return self_exe->fd >= 0 || fail_errno(err, "cannot open sbxrun's own file");
}
