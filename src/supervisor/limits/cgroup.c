#include "supervisor/limits/cgroup.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/strings.h"
#include "supervisor/limits/delegation.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#define CGROUP_ROOT "/sys/fs/cgroup"
#define REMOVE_WITHIN_MS 2000

/* Where the caller's own groups are. */
struct hierarchy {
    bool unified;
    char own[4096]; /* the text of /proc/self/cgroup */
};

static void read_hierarchy(struct hierarchy *hierarchy)
{
    struct statfs found;

    hierarchy->unified = statfs(CGROUP_ROOT, &found) == 0 && found.f_type == CGROUP2_SUPER_MAGIC;
    file_read_text(AT_FDCWD, "/proc/self/cgroup", hierarchy->own, sizeof(hierarchy->own));
}

/* Opens the caller's group for a list of controllers, "" under version 2, or the group above it. */
static int open_listed(const struct hierarchy *hierarchy, const char *list, const char *mount,
                       bool above)
{
    char label[32], path[PATH_MAX];

    snprintf(label, sizeof(label), ":%s:/", list);
    const char *own = strstr(hierarchy->own, label);

    errno = ENOENT;
    if (!own)
        return -1;
    own += strlen(label);
    int len = (int)strcspn(own, "\n");

    if (starts_with(own, "..") || (above && len == 0))
        return -1;
    snprintf(path, sizeof(path), CGROUP_ROOT "/%s/%.*s%s", mount, len, own, above ? "/.." : "");
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int open_own_v1(const struct hierarchy *hierarchy, enum controller controller)
{
    static const char *const names[CONTROLLERS] = {
        [CONTROL_MEMORY] = "memory", [CONTROL_PIDS] = "pids", [CONTROL_CPU] = "cpuacct"};
    int fd = open_listed(hierarchy, names[controller], names[controller], false);

    if (fd < 0 && controller == CONTROL_CPU)
        return open_listed(hierarchy, "cpu,cpuacct", names[controller], false);
    return fd;
}

/* Beneath a threaded group, a new one can hold no process. The root has no type. */
static bool is_domain(int group)
{
    char type[32];

    if (!file_read_text(group, "cgroup.type", type, sizeof(type)))
        return errno == ENOENT;
    return strcmp(type, "domain\n") == 0;
}

/* In a cgroup namespace that kept the mount of another, our path leads to the wrong group. */
static bool holds_us(int group)
{
    AUTO_BUF struct buf pids = {0};
    char line[32];

    snprintf(line, sizeof(line), "\n%d\n", getpid());
    buf_putc(&pids, '\n');
    return file_read_all(group, "cgroup.procs", &pids) && strstr(buf_text(&pids), line);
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

/* True also if a limit cannot be read. */
static bool is_limited(int group)
{
    static const char *const files[] = {"memory.max", "memory.high", "memory.swap.max",
                                        "cpu.max",    "io.max",      "cpuset.cpus"};
    char text[64];

    for (size_t i = 0; i < COUNT(files); i++) {
        if (!file_read_text(group, files[i], text, sizeof(text)) && errno != ENOENT)
            return true;
        if (text[0] >= '0' && text[0] <= '9')
            return true;
    }
    return false;
}

/*
 * A sibling of the caller's group escapes that group's limits. So it is chosen only if the sole
 * limit is on processes, which is returned in `inherited_pids` for the sibling to get too.
 */
static bool choose_parent_v2(struct cgroups *cgroups, const struct hierarchy *hierarchy,
                             const bool wanted[CONTROLLERS], bool may_be_sibling,
                             uint64_t *inherited_pids)
{
    AUTO_FD int own = open_listed(hierarchy, "", "", false);
    char text[32];

    if (is_usable(own, wanted) && holds_us(own)) {
        cgroups->groups[0].parent = fd_take(&own);
        return true;
    }
    AUTO_FD int above = open_listed(hierarchy, "", "", true);

    if (own < 0 || !is_usable(above, wanted))
        return fail(&cgroups->why_not,
                    "no cgroup with the memory controller is delegated to this user");
    if (!may_be_sibling || is_limited(own))
        return fail(&cgroups->why_not, "a new cgroup would escape the limits of the caller's own");
    if (!file_read_text(own, "pids.max", text, sizeof(text)) && errno != ENOENT)
        return fail_errno(&cgroups->why_not, "cannot read the limits of the caller's cgroup");
    if (text[0] && !starts_with(text, "max"))
        *inherited_pids = number_after(text, "");
    cgroups->groups[0].parent = fd_take(&above);
    return true;
}

static int group_of(const struct cgroups *cgroups, enum controller controller)
{
    return cgroups->groups[cgroups->unified ? 0 : controller].dir.fd;
}

static bool write_number(int group, const char *name, uint64_t number)
{
    char text[32];

    snprintf(text, sizeof(text), "%" PRIu64, number);
    return file_write_text(group, name, text);
}

static bool read_number(int group, const char *name, const char *label, uint64_t *number)
{
    char text[1024];

    if (!file_read_text(group, name, text, sizeof(text)))
        return false;
    *number = number_after(text, label);
    return true;
}

/* A kernel that does not account for swap lacks the file. */
static bool limit_swap(int group, const char *name, uint64_t bytes)
{
    return write_number(group, name, bytes) || errno == ENOENT;
}

static bool limit_memory_v2(struct cgroups *cgroups, int group)
{
    cgroups->alarm = openat(group, "memory.events", O_RDONLY | O_CLOEXEC);
    return cgroups->alarm >= 0 && write_number(group, "memory.max", cgroups->memory) &&
           limit_swap(group, "memory.swap.max", 0);
}

static bool limit_memory_v1(struct cgroups *cgroups, int group)
{
    AUTO_FD int control = openat(group, "memory.oom_control", O_RDONLY | O_CLOEXEC);
    char request[32];

    cgroups->alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    snprintf(request, sizeof(request), "%d %d", cgroups->alarm, control);
    if (control < 0 || cgroups->alarm < 0)
        return false;
    /* cppcheck-suppress resourceLeak ; AUTO_FD closes it */
    return file_write_text(group, "cgroup.event_control", request) &&
           write_number(group, "memory.limit_in_bytes", cgroups->memory) &&
           limit_swap(group, "memory.memsw.limit_in_bytes", cgroups->memory) &&
           write_number(group, "memory.swappiness", 0);
}

static bool remove_at_once(int parent, const char *name)
{
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

/* A group stays busy for a moment after its last process was reaped. */
static bool remove_patiently(int parent, const char *name)
{
    uint64_t deadline = clock_after(clock_now(), REMOVE_WITHIN_MS);

    while (!remove_at_once(parent, name))
        if (errno != EBUSY || clock_now() > deadline || poll(NULL, 0, 1) < 0)
            return false;
    return true;
}

static void remove_group(struct cgroup *group)
{
    lockdir_remove(&group->dir, group->parent, remove_patiently);
    fd_close(&group->parent);
}

void cgroups_init(struct cgroups *cgroups)
{
    *cgroups = (struct cgroups){.alarm = -1};
    for (size_t i = 0; i < CONTROLLERS; i++)
        cgroups->groups[i].parent = cgroups->groups[i].dir.fd = -1;
}

static bool set_limit(struct cgroups *cgroups, enum controller controller, uint64_t pids)
{
    int group = group_of(cgroups, controller);

    if (controller == CONTROL_CPU)
        return true; /* it only counts */
    if (controller == CONTROL_PIDS)
        return write_number(group, "pids.max", pids);
    return cgroups->unified ? limit_memory_v2(cgroups, group) : limit_memory_v1(cgroups, group);
}

static void create_v1(struct cgroups *cgroups, const struct hierarchy *hierarchy,
                      enum controller controller, uint64_t pids)
{
    struct cgroup *group = &cgroups->groups[controller];

    group->parent = open_own_v1(hierarchy, controller);
    cgroups->has[controller] = group->parent >= 0 && lockdir_create(&group->dir, group->parent) &&
                               set_limit(cgroups, controller, pids);
    if (cgroups->has[controller])
        return;
    if (controller == CONTROL_MEMORY)
        error_set_errno(&cgroups->why_not, "cannot make a memory cgroup");
    remove_group(group);
}

static bool enter_unit(struct cgroups *cgroups, const struct hierarchy *hierarchy)
{
    const char *own = strstr(hierarchy->own, "0::/");

    if (!own)
        return false;
    own += strlen("0::");

    AUTO_FREE char *path = xasprintf(CGROUP_ROOT "%.*s", (int)strcspn(own, "\n"), own);

    cgroups->groups[0].parent = delegation_enter(path);
    cgroups->in_unit = cgroups->groups[0].parent >= 0;
    return cgroups->in_unit;
}

/* Returns whether the group has any controller. */
static bool create_v2(struct cgroups *cgroups, const struct hierarchy *hierarchy,
                      const bool wanted[CONTROLLERS], const struct cgroup_limits *limits)
{
    uint64_t inherited_pids = UNLIMITED;

    if (!(limits->is_asked && enter_unit(cgroups, hierarchy)) &&
        !choose_parent_v2(cgroups, hierarchy, wanted, limits->may_be_sibling, &inherited_pids))
        return false;
    uint64_t pids = MIN(limits->pids, inherited_pids);

    if (!lockdir_create(&cgroups->groups[0].dir, cgroups->groups[0].parent) ||
        (inherited_pids != UNLIMITED && !set_limit(cgroups, CONTROL_PIDS, pids)))
        return fail_errno(&cgroups->why_not, "cannot make a cgroup");
    for (enum controller i = 0; i < CONTROLLERS; i++) {
        cgroups->has[i] = wanted[i] && set_limit(cgroups, i, pids);
        if (i == CONTROL_MEMORY && !cgroups->has[i])
            error_set_errno(&cgroups->why_not, "cannot set a cgroup's memory limit");
    }
    return cgroups->has[CONTROL_MEMORY] || cgroups->has[CONTROL_PIDS] || cgroups->has[CONTROL_CPU];
}

void cgroups_create(struct cgroups *cgroups, const struct cgroup_limits *limits)
{
    const bool wanted[CONTROLLERS] = {[CONTROL_MEMORY] = limits->memory != UNLIMITED,
                                      [CONTROL_PIDS] = limits->pids != UNLIMITED,
                                      [CONTROL_CPU] = limits->cpu};
    struct hierarchy hierarchy;

    if (!wanted[CONTROL_MEMORY] && !wanted[CONTROL_PIDS] && !wanted[CONTROL_CPU])
        return;
    read_hierarchy(&hierarchy);
    cgroups->unified = hierarchy.unified;
    cgroups->memory = limits->memory;
    if (cgroups->unified && !create_v2(cgroups, &hierarchy, wanted, limits))
        cgroups_remove(cgroups);
    if (cgroups->in_unit)
        delegation_unlock(cgroups->groups[0].parent);
    for (enum controller i = 0; !cgroups->unified && i < CONTROLLERS; i++)
        if (wanted[i])
            create_v1(cgroups, &hierarchy, i, limits->pids);
    if (!cgroups->has[CONTROL_MEMORY])
        fd_close(&cgroups->alarm);
}

bool cgroups_join(const struct cgroups *cgroups)
{
    /* Under version 1 move the one thread, since moving a process waits for every CPU. */
    for (size_t i = 0; i < CONTROLLERS; i++)
        if (cgroups->groups[i].dir.fd >= 0 &&
            !file_write_text(cgroups->groups[i].dir.fd, cgroups->unified ? "cgroup.procs" : "tasks",
                             "0"))
            return false;
    return true;
}

int cgroups_fork_into(const struct cgroups *cgroups)
{
    int group = cgroups->groups[0].dir.fd;
    struct clone_args args = {
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (unsigned)group};

    return cgroups->unified && group >= 0 ? (int)syscall(SYS_clone3, &args, sizeof(args)) : -1;
}

short cgroups_alarm_events(const struct cgroups *cgroups)
{
    return cgroups->unified ? POLLPRI : POLLIN;
}

static bool read_shortages_v2(struct cgroups *cgroups)
{
    char text[1024];

    if (!fd_read_text(cgroups->alarm, text, sizeof(text)))
        return false;
    cgroups->shortages = number_after(text, "\noom ");
    return true;
}

static bool read_shortages_v1(struct cgroups *cgroups)
{
    uint64_t count, peak;

    if (eventfd_read(cgroups->alarm, &count) < 0)
        return errno == EAGAIN;
    /* The alarm also fires when a group above runs out, so ignore it if ours was far from full. */
    if (!read_number(group_of(cgroups, CONTROL_MEMORY), "memory.max_usage_in_bytes", "", &peak) ||
        peak >= cgroups->memory / 4 * 3)
        cgroups->shortages += count;
    return true;
}

bool cgroups_out_of_memory(struct cgroups *cgroups)
{
    uint64_t before = cgroups->shortages;

    if (cgroups->alarm < 0)
        return false;
    if (cgroups->unified ? !read_shortages_v2(cgroups) : !read_shortages_v1(cgroups))
        cgroups->failure = errno;
    return cgroups->shortages > before;
}

uint64_t cgroups_cpu_us(struct cgroups *cgroups)
{
    int group = group_of(cgroups, CONTROL_CPU);
    uint64_t used = 0;

    if (!cgroups->has[CONTROL_CPU])
        return 0;
    if (cgroups->unified ? !read_number(group, "cpu.stat", "usage_usec ", &used)
                         : !read_number(group, "cpuacct.usage", "", &used))
        cgroups->failure = errno;
    return cgroups->unified ? used : used / 1000;
}

void cgroups_remove(struct cgroups *cgroups)
{
    struct cgroup *first = &cgroups->groups[0];

    fd_close(&cgroups->alarm);
    if (cgroups->in_unit) {
        lockdir_remove(&first->dir, first->parent, remove_patiently);
        lockdir_sweep(first->parent, remove_at_once);
        delegation_leave(first->parent);
        cgroups->in_unit = false;
    }
    for (size_t i = 0; i < CONTROLLERS; i++)
        remove_group(&cgroups->groups[i]);
}

static void sweep(int dir)
{
    if (dir >= 0 && faccessat(dir, ".", W_OK, 0) == 0)
        lockdir_sweep(dir, remove_at_once);
    fd_close(&dir);
}

void cgroups_sweep(void)
{
    struct hierarchy hierarchy;

    read_hierarchy(&hierarchy);
    if (hierarchy.unified) {
        sweep(open_listed(&hierarchy, "", "", true));
        sweep(open_listed(&hierarchy, "", "", false));
        return;
    }
    for (enum controller i = 0; i < CONTROLLERS; i++)
        sweep(open_own_v1(&hierarchy, i));
}
