#include "supervisor/launch/host.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/pattern.h"
#include "base/resolve.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

static bool list(const char *dir, struct strings *names)
{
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
    struct stat found;

    if (stat(path, &found) < 0)
        return errno != ENOENT && errno != ENOTDIR;
    /* An owner can change the mode. Search permission alone lets a known name be opened. */
    return found.st_uid == getuid() || !is_denied(path, R_OK) ||
           (S_ISDIR(found.st_mode) && !is_denied(path, X_OK));
}

struct host host_real(void)
{
    return (struct host){
        .resolve = resolve, .expand = pattern_expand, .list = list, .may_be_read = may_be_read};
}

bool host_find_sockets(struct strings *paths, struct error *err)
{
    AUTO_BUF struct buf table = {0};

    if (!file_read_all(AT_FDCWD, "/proc/net/unix", &table) && errno != ENOENT)
        return fail_errno(err, "cannot list the host's sockets");
    for (char *rest = table.data, *line; (line = strsep(&rest, "\n"));) {
        const char *path = strstr(line, " /");
        struct stat found;

        if (path && !strings_has(paths, path + 1) && stat(path + 1, &found) == 0 &&
            S_ISSOCK(found.st_mode))
            strings_add(paths, path + 1);
    }
    return true;
}

int host_landlock_version(void)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

    /* EPERM is how a container's seccomp filter refuses a call that it does not know. */
    if (version < 0 && (errno == ENOSYS || errno == EOPNOTSUPP || errno == EPERM))
        return 0;
    return (int)version;
}

bool host_counts_procs_by_namespace(void)
{
    struct utsname name;

    return uname(&name) == 0 && strverscmp(name.release, "5.14") >= 0;
}
