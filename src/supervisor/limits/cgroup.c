#include "supervisor/limits/cgroup.h"

#include "base/clock.h"
#include "base/fd.h"
#include "supervisor/limits/cgroup_place.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REMOVE_WITHIN_MS 2000

static int group_of(const struct cgroups *cgroups, enum controller controller)
{
    return cgroups->groups[cgroups->unified ? 0 : controller].lockdir.fd;
}

static bool write_number(int group, const char *name, uint64_t number)
{
    char text[32];

    snprintf(text, sizeof(text), "%" PRIu64, number);
    return file_write_text(group, name, text);
}

static uint64_t read_number(int group, const char *name, const char *label)
{
    char text[1024];

    return file_read_text(group, name, text, sizeof(text)) ? number_after(text, label) : 0;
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
    int control = openat(group, "memory.oom_control", O_RDONLY | O_CLOEXEC);
    char request[32];

    cgroups->alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    snprintf(request, sizeof(request), "%d %d", cgroups->alarm, control);
    bool ok = control >= 0 && cgroups->alarm >= 0 &&
              file_write_text(group, "cgroup.event_control", request) &&
              write_number(group, "memory.limit_in_bytes", cgroups->memory) &&
              limit_swap(group, "memory.memsw.limit_in_bytes", cgroups->memory) &&
              write_number(group, "memory.swappiness", 0);

    fd_close(&control);
    return ok;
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

static void remove_group(struct cgroups *cgroups, size_t index)
{
    lockdir_remove(&cgroups->groups[index].lockdir, cgroups->groups[index].parent,
                   remove_patiently);
    fd_close(&cgroups->groups[index].parent);
}

void cgroups_init(struct cgroups *cgroups)
{
    *cgroups = (struct cgroups){.alarm = -1};
    for (size_t i = 0; i < CONTROLLERS; i++)
        cgroups->groups[i].parent = cgroups->groups[i].lockdir.fd = -1;
}

static bool apply(struct cgroups *cgroups, enum controller controller, uint64_t pids)
{
    int group = group_of(cgroups, controller);

    if (controller == CONTROL_MEMORY)
        return (cgroups->unified ? limit_memory_v2 : limit_memory_v1)(cgroups, group);
    return controller == CONTROL_CPU || write_number(group, "pids.max", pids);
}

static void create_v1(struct cgroups *cgroups, const struct cgroup_places *places,
                      const bool wanted[CONTROLLERS], uint64_t pids)
{
    for (enum controller i = CONTROL_MEMORY; i < CONTROLLERS; i++) {
        if (!wanted[i])
            continue;
        int parent = cgroups->groups[i].parent = cgroup_open_own(places, i);

        cgroups->has[i] = parent >= 0 && lockdir_create(&cgroups->groups[i].lockdir, parent) &&
                          apply(cgroups, i, pids);
        if (i == CONTROL_MEMORY && !cgroups->has[i])
            error_set_errno(&cgroups->why_not, "cannot make a memory cgroup");
        if (!cgroups->has[i])
            remove_group(cgroups, i);
    }
}

static void create_v2(struct cgroups *cgroups, const struct cgroup_places *places,
                      const bool wanted[CONTROLLERS], const struct cgroup_limits *limits)
{
    uint64_t inherited_pids = UNLIMITED;
    int parent = cgroup_choose_parent(places, wanted, limits, &inherited_pids, &cgroups->why_not);
    uint64_t pids = MIN(limits->pids, inherited_pids);
    bool any = false;

    cgroups->groups[0].parent = parent;
    if (parent >= 0 && lockdir_create(&cgroups->groups[0].lockdir, parent) &&
        (inherited_pids == UNLIMITED || apply(cgroups, CONTROL_PIDS, pids))) {
        for (enum controller i = CONTROL_MEMORY; i < CONTROLLERS; i++) {
            cgroups->has[i] = wanted[i] && apply(cgroups, i, pids);
            any = any || cgroups->has[i];
            if (i == CONTROL_MEMORY && !cgroups->has[i])
                error_set_errno(&cgroups->why_not, "cannot set a cgroup's memory limit");
        }
    } else if (parent >= 0) {
        error_set_errno(&cgroups->why_not, "cannot make a cgroup");
    }
    if (!any)
        remove_group(cgroups, 0);
}

void cgroups_create(struct cgroups *cgroups, const struct cgroup_limits *limits)
{
    const bool wanted[CONTROLLERS] = {limits->memory != UNLIMITED, limits->pids != UNLIMITED,
                                      limits->cpu};
    struct cgroup_places places;

    if (!wanted[CONTROL_MEMORY] && !wanted[CONTROL_PIDS] && !wanted[CONTROL_CPU])
        return;
    cgroup_find_places(&places);
    cgroups->unified = places.unified;
    cgroups->memory = limits->memory;
    if (places.unified)
        create_v2(cgroups, &places, wanted, limits);
    else
        create_v1(cgroups, &places, wanted, limits->pids);
    if (!cgroups->has[CONTROL_MEMORY])
        fd_close(&cgroups->alarm);
}

bool cgroups_join(const struct cgroups *cgroups)
{
    /* Moving a process waits for every CPU. Moving a thread does not. */
    for (size_t i = 0; i < CONTROLLERS; i++)
        if (cgroups->groups[i].lockdir.fd >= 0 &&
            !file_write_text(cgroups->groups[i].lockdir.fd,
                             cgroups->unified ? "cgroup.procs" : "tasks", "0"))
            return false;
    return true;
}

int cgroups_fork_into(const struct cgroups *cgroups)
{
    int group = cgroups->groups[0].lockdir.fd;
    struct clone_args args = {
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (unsigned)group};

    return cgroups->unified && group >= 0 ? (int)syscall(SYS_clone3, &args, sizeof(args)) : -1;
}

short cgroups_alarm_events(const struct cgroups *cgroups)
{
    return cgroups->unified ? POLLPRI : POLLIN;
}

bool cgroups_out_of_memory(struct cgroups *cgroups)
{
    uint64_t count = 0, before = cgroups->shortages;
    char text[1024];

    if (cgroups->unified && fd_read_text(cgroups->alarm, text, sizeof(text))) {
        cgroups->shortages = number_after(text, "\noom ");
    } else if (!cgroups->unified && cgroups->alarm >= 0 &&
               eventfd_read(cgroups->alarm, &count) == 0) {
        /* Version 1 also rings when a group above ours runs out. */
        if (read_number(group_of(cgroups, CONTROL_MEMORY), "memory.max_usage_in_bytes", "") >=
            cgroups->memory / 4 * 3)
            cgroups->shortages += count;
    }
    return cgroups->shortages > before;
}

uint64_t cgroups_cpu_us(const struct cgroups *cgroups)
{
    int group = group_of(cgroups, CONTROL_CPU);

    if (!cgroups->has[CONTROL_CPU])
        return 0;
    return cgroups->unified ? read_number(group, "cpu.stat", "usage_usec ")
                            : read_number(group, "cpuacct.usage", "") / 1000;
}

void cgroups_remove(struct cgroups *cgroups)
{
    fd_close(&cgroups->alarm);
    for (size_t i = 0; i < CONTROLLERS; i++)
        remove_group(cgroups, i);
}

static void sweep(int dir)
{
    if (dir >= 0 && faccessat(dir, ".", W_OK, 0) == 0)
        lockdir_sweep(dir, remove_at_once);
    fd_close(&dir);
}

void cgroups_sweep(void)
{
    struct cgroup_places places;

    cgroup_find_places(&places);
    if (places.unified)
        sweep(cgroup_open_above(&places));
    for (enum controller i = CONTROL_MEMORY; i < (places.unified ? 1 : CONTROLLERS); i++)
        sweep(cgroup_open_own(&places, i));
}
