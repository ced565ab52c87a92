#include "init/readonly_proc.h"

#include "base/dir.h"

#include <ctype.h>
#include <dirent.h>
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

static bool remount_device(const char *name, unsigned char type)
{
    /* Each node is a mount over an empty file, which is what the listing shows. */
    return type != DT_REG || set_read_only(name, true);
}

static bool bind_kernel_file(const char *name, unsigned char type)
{
    return type == DT_LNK || isdigit((unsigned char)name[0]) ||
           mount(name, name, NULL, MS_BIND | MS_REC, NULL) == 0;
}

static bool for_each_entry(const char *dir, bool (*visit)(const char *name, unsigned char type))
{
    AUTO_FD int fd = dir_open(AT_FDCWD, dir);
    struct dir_reader reader;

    if (fd < 0 || fchdir(fd) < 0)
        return false;
    dir_start(&reader, fd);
    for (const char *name; (name = dir_next(&reader));)
        if (!visit(name, reader.type))
            return false;
    return !reader.failed;
}

bool readonly_proc_and_dev(unsigned *degraded, struct error *err)
{
    /* A bind copies the flags of its source, so /proc is read-only while its entries are bound. */
    bool remounted = set_read_only("/proc", true);

    if (!remounted && (errno == EPERM || errno == EACCES)) {
        *degraded |= DEGRADED_ROOT_FILES;
        return true;
    }
    if (!remounted || !for_each_entry("/proc", bind_kernel_file) ||
        !set_read_only("/proc", false) || !for_each_entry("/dev", remount_device) || chdir("/") < 0)
        return fail_errno(err, "cannot make root's files in /proc and /dev read-only");
    return true;
}
