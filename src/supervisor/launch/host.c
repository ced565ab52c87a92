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
