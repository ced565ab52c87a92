#include "init/readonly_proc.h"

#include "base/dir.h"
#include "base/fd.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* A remount must repeat the flags that it keeps, and the kernel refuses to drop inherited ones. */
static bool set_read_only(const char *path, bool read_only)
{
    const unsigned long kept = ST_NOSUID | ST_NODEV | ST_NOEXEC;
    struct statvfs now;

    return statvfs(path, &now) == 0 &&
           mount(NULL, path, NULL,
                 MS_REMOUNT | MS_BIND | (now.f_flag & kept) | (read_only ? MS_RDONLY : 0),
                 NULL) == 0;
}

static bool seal_device(const char *name, unsigned char type)
{
    /* Each node is a mount over an empty file, which is what the listing shows. */
    return type != DT_REG || set_read_only(name, true);
}

static bool seal_kernel_file(const char *name, unsigned char type)
{
    return type == DT_LNK || isdigit((unsigned char)name[0]) ||
           mount(name, name, NULL, MS_BIND | MS_REC, NULL) == 0;
}

static bool seal_each(const char *dir, bool (*seal)(const char *name, unsigned char type))
{
    int fd = dir_open(AT_FDCWD, dir);
    bool ok = fd >= 0 && fchdir(fd) == 0;
    struct dir_reader reader;

    dir_start(&reader, fd);
    for (const char *name; ok && (name = dir_next(&reader));)
        ok = seal(name, reader.type);
    fd_close(&fd);
    return ok && !reader.failed;
}

bool readonly_proc_and_dev(bool *sealed, struct error *err)
{
    /* A bind copies the flags of its source, which saves a second call for each entry. */
    *sealed = set_read_only("/proc", true);
    if (!*sealed && (errno == EPERM || errno == EACCES))
        return true;
    if (*sealed && seal_each("/proc", seal_kernel_file) && set_read_only("/proc", false) &&
        seal_each("/dev", seal_device) && chdir("/") == 0)
        return true;
    return fail_errno(err, "cannot make root's files in /proc and /dev read-only");
}
