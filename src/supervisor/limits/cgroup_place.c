#include "supervisor/limits/cgroup_place.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#define CGROUP_ROOT "/sys/fs/cgroup"

static const char *const names[CONTROLLERS] = {"memory", "pids", "cpuacct"};

void cgroup_find_places(struct cgroup_places *places)
{
    struct statfs found;

    places->unified = statfs(CGROUP_ROOT, &found) == 0 && found.f_type == CGROUP2_SUPER_MAGIC;
    file_read_text(AT_FDCWD, "/proc/self/cgroup", places->memberships, sizeof(places->memberships));
}

static int open_member(const struct cgroup_places *places, const char *list, const char *mount,
                       bool above)
{
    char label[32], path[PATH_MAX];

    snprintf(label, sizeof(label), ":%s:/", list);
    const char *own = strstr(places->memberships, label);
    int len = own ? (int)strcspn(own += strlen(label), "\n") : 0;

    errno = ENOENT;
    if (!own || starts_with(own, "..") || (above && len == 0))
        return -1;
    snprintf(path, sizeof(path), CGROUP_ROOT "/%s/%.*s%s", mount, len, own, above ? "/.." : "");
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int cgroup_open_own(const struct cgroup_places *places, enum controller controller)
{
    const char *name = places->unified ? "" : names[controller];
    int fd = open_member(places, name, name, false);

    return fd < 0 && controller == CONTROL_CPU ? open_member(places, "cpu,cpuacct", name, false)
                                               : fd;
}

int cgroup_open_above(const struct cgroup_places *places)
{
    return open_member(places, "", "", true);
}

/* Beneath a threaded group, a new one can hold no process. The root has no type. */
static bool is_domain(int group)
{
    char type[32];

    return file_read_text(group, "cgroup.type", type, sizeof(type)) ? strcmp(type, "domain\n") == 0
                                                                    : errno == ENOENT;
}

/* In a cgroup namespace that kept the mount of another, our path leads to the wrong group. */
static bool holds_us(int group)
{
    struct buf members = {0};
    char line[32];

    snprintf(line, sizeof(line), "\n%d\n", getpid());
    buf_printf(&members, "\n");
    bool found = file_read_all(group, "cgroup.procs", &members) && strstr(buf_text(&members), line);

    buf_free(&members);
    return found;
}

/* Whether we may move a process into a child of this group, and the child could limit it. */
static bool is_usable(int group, const bool wanted[CONTROLLERS])
{
    char enabled[256];

    if (group < 0 || faccessat(group, "cgroup.procs", W_OK, 0) < 0 || !is_domain(group) ||
        !file_read_text(group, "cgroup.subtree_control", enabled, sizeof(enabled)))
        return false;
    return (wanted[CONTROL_MEMORY] && strstr(enabled, "memory")) ||
           (wanted[CONTROL_PIDS] && strstr(enabled, "pids")) ||
           (!wanted[CONTROL_MEMORY] && !wanted[CONTROL_PIDS]);
}

/* A sibling is outside the caller's limits, so it is only for a caller that has none. */
static bool is_limited(int own)
{
    static const char *const files[] = {"memory.max", "memory.high", "memory.swap.max",
                                        "cpu.max",    "io.max",      "cpuset.cpus"};
    char text[64];

    for (size_t i = 0; i < COUNT(files); i++)
        if (file_read_text(own, files[i], text, sizeof(text)) ? text[0] >= '0' && text[0] <= '9'
                                                              : errno != ENOENT)
            return true;
    return false;
}

/* Only the root can both hold processes, as the caller's group does, and limit children. */
int cgroup_choose_parent(const struct cgroup_places *places, const bool wanted[CONTROLLERS],
                         const struct cgroup_limits *limits, uint64_t *inherited_pids,
                         struct error *why_not)
{
    int own = cgroup_open_own(places, CONTROL_MEMORY);
    char text[32];

    if (is_usable(own, wanted) && holds_us(own))
        return own;
    int above = cgroup_open_above(places);

    if (own < 0 || !is_usable(above, wanted)) {
        error_set(why_not, "no cgroup with the memory controller is delegated to this user");
        fd_close(&above);
    } else if (!limits->may_be_sibling || is_limited(own)) {
        error_set(why_not, "a new cgroup would escape the limits of the caller's own");
        fd_close(&above);
    } else if (file_read_text(own, "pids.max", text, sizeof(text)) && !starts_with(text, "max")) {
        *inherited_pids = number_after(text, "");
    }
    fd_close(&own);
    return above;
}
