#include "supervisor/launch/host.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/pattern.h"
#include "base/resolve.h"
#include "base/stall.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

static bool resolve_guarded(const char *path, struct resolved *found)
{
    GUARD_STALL(path);

    if (resolve(path, found))
        return true;
    if (errno != EACCES)
        return false;
    /* A secret that cannot be reached may get no mask, so the refusal must be a lasting one. */
    resolved_free(found);
    return resolve(path, found);
}

static bool list(const char *dir, struct strings *names)
{
    GUARD_STALL(dir);
    AUTO_FD int fd = dir_open(AT_FDCWD, dir);
    struct dir_reader reader;

    if (fd < 0)
        return false;
    dir_start(&reader, fd);
    for (const char *name; (name = dir_next(&reader));)
        strings_add(names, name);
    return !reader.failed;
}

static bool read_regular(const char *path, uint64_t most, struct buf *bytes)
{
    GUARD_STALL(path);
    AUTO_FD int file = open(path, O_PATH | O_CLOEXEC);
    char link[FD_PATH_SIZE];
    struct stat found;

    if (file < 0 || fstat(file, &found) < 0)
        return false;
    errno = S_ISREG(found.st_mode) ? EFBIG : ENOENT;
    if (!S_ISREG(found.st_mode) || (uint64_t)found.st_size > most)
        return false;

    /* Opening a FIFO or a device has effects, so it is opened only now. */
    AUTO_FD int fd = open(fd_path(file, link), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t len =
        fd < 0 ? -1 : read(fd, buf_reserve(bytes, (size_t)found.st_size), (size_t)found.st_size);

    if (len >= 0)
        buf_commit(bytes, (size_t)len);
    return len >= 0;
}

static bool is_denied(const char *path, int access)
{
    return faccessat(AT_FDCWD, path, access, AT_EACCESS) < 0 && errno == EACCES;
}

static bool may_be_read(const char *path)
{
    GUARD_STALL(path);
    struct stat found;

    if (stat(path, &found) < 0)
        return errno != ENOENT && errno != ENOTDIR;
    /* An owner can change the mode. Search permission alone lets a known name be opened. */
    return found.st_uid == getuid() || !is_denied(path, R_OK) ||
           (S_ISDIR(found.st_mode) && !is_denied(path, X_OK));
}

struct host host_real(void)
{
    return (struct host){.resolve = resolve_guarded,
                         .expand = pattern_expand,
                         .read = read_regular,
                         .list = list,
                         .may_be_read = may_be_read};
}

static bool may_be_socket(const char *path)
{
    GUARD_STALL(path);
    struct stat found;

    return stat(path, &found) == 0 ? S_ISSOCK(found.st_mode) : !path_is_missing(errno);
}

bool host_find_sockets(struct strings *paths, struct error *err)
{
    AUTO_BUF struct buf table = {0};

    /* Under systemd's ProcSubset=pid, the table is only to be found beneath a process. */
    if (!file_read_all(AT_FDCWD, "/proc/self/net/unix", &table))
        return fail_errno(err, "cannot list the host's sockets");
    for (char *rest = table.data, *line; (line = strsep(&rest, "\n"));) {
        const char *path = strstr(line, " /");

        if (path && may_be_socket(path + 1))
            strings_add(paths, path + 1);
    }
    strings_keep_last(paths, '\0');
    return true;
}

bool host_mounts_by_descriptor(void)
{
    return syscall(SYS_mount_setattr, -1, "", 0, NULL, 0) == 0 || errno != ENOSYS;
}

bool host_counts_procs_by_namespace(void)
{
    struct utsname name;

    return uname(&name) == 0 && strverscmp(name.release, "5.14") >= 0;
}
