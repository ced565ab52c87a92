#include "supervisor/limits/delegation.h"

#include "base/alloc.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/path.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/xattr.h>
#include <unistd.h>

#define CALLERS "sbxrun-callers"
#define LOCK_WITHIN_MS 5000
/* A process can fork while the others are moved. */
#define MOST_ROUNDS 20

/* systemd marks it from version 251, and before that only root could read the mark. */
static bool is_delegated(int group)
{
    struct stat ours, above;

    if (fgetxattr(group, "user.delegate", NULL, 0) > 0 ||
        fgetxattr(group, "trusted.delegate", NULL, 0) > 0)
        return true;
    return fstat(group, &ours) == 0 && fstatat(group, "..", &above, 0) == 0 &&
           ours.st_uid == getuid() && above.st_uid != getuid();
}

static bool lock(int unit)
{
    for (int ms = 0; ms < LOCK_WITHIN_MS; ms++) {
        if (flock(unit, LOCK_EX | LOCK_NB) == 0)
            return true;
        poll(NULL, 0, 1);
    }
    return false;
}

void delegation_unlock(int unit)
{
    flock(unit, LOCK_UN);
}

/* The two are names of cgroup.procs. True once the first is empty. */
static bool move_all(int unit, const char *from, const char *to)
{
    char pids[4096];

    for (int round = 0; round < MOST_ROUNDS && file_read_text(unit, from, pids, sizeof(pids));
         round++) {
        if (!*pids)
            return true;
        /* A last number without its newline was cut short. */
        for (char *pid = pids, *end; (end = strchr(pid, '\n')); pid = end + 1) {
            *end = '\0';
            file_write_text(unit, to, pid);
        }
    }
    return false;
}

static bool has_other_children(int unit)
{
    struct dir_reader reader;

    dir_start(&reader, unit);
    for (const char *name; (name = dir_next(&reader));)
        if (reader.type == DT_DIR && strcmp(name, CALLERS) != 0 && strcmp(name, ".control") != 0)
            return true;
    return reader.failed;
}

static void restore(int unit)
{
    if (has_other_children(unit))
        return;
    file_write_text(unit, "cgroup.subtree_control", "-memory");
    file_write_text(unit, "cgroup.subtree_control", "-pids");
    move_all(unit, CALLERS "/cgroup.procs", "cgroup.procs");
    unlinkat(unit, CALLERS, AT_REMOVEDIR);
}

static bool arrange(int unit)
{
    /* Groups that the unit has made itself are its own business. */
    if (faccessat(unit, CALLERS, F_OK, 0) < 0 &&
        (has_other_children(unit) || mkdirat(unit, CALLERS, 0755) < 0))
        return false;
    if (move_all(unit, "cgroup.procs", CALLERS "/cgroup.procs") &&
        file_write_text(unit, "cgroup.subtree_control", "+memory")) {
        file_write_text(unit, "cgroup.subtree_control", "+pids");
        return true;
    }
    restore(unit);
    return false;
}

int delegation_enter(const char *path)
{
    AUTO_FREE char *top = ends_with(path, "/" CALLERS) ? path_parent(path) : xstrdup(path);

    /* A container's own group has the mark too, but is the root there. */
    if (!ends_with(top, ".service") && !ends_with(top, ".scope"))
        return -1;

    AUTO_FD int unit = dir_open(AT_FDCWD, top);

    if (!is_delegated(unit) || !lock(unit) || !arrange(unit))
        return -1;
    return fd_take(&unit);
}

void delegation_leave(int unit)
{
    if (lock(unit))
        restore(unit);
    delegation_unlock(unit);
}
