#include "supervisor/launch/machine.h"

#include "base/alloc.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/process.h"
#include "confine/ruleset.h"
#include "supervisor/launch/host.h"

#include <bsd/string.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

static bool file_has(const char *path, const char *part)
{
    char text[4096];

    return file_read_text(AT_FDCWD, path, text, sizeof(text)) && strstr(text, part);
}

static bool setting_is(const char *path, const char *value)
{
    char text[32];

    return file_read_text(AT_FDCWD, path, text, sizeof(text)) && strcmp(text, value) == 0;
}

static bool lies_on(const char *path, unsigned long type)
{
    struct statfs found;

    return statfs(path, &found) == 0 && (unsigned long)found.f_type == type;
}

static void read_mounts(struct machine *machine, const struct strings *lowers)
{
    FILE *table = setmntent("/proc/self/mounts", "re");

    for (const struct mntent *entry; table && (entry = getmntent(table));) {
        const char *dir = entry->mnt_dir;

        machine->covers_tunables |= strcmp(dir, "/proc/sys") == 0;
        machine->covers_logs |= strcmp(dir, "/proc/kmsg") == 0;
        machine->covers_hostname |= strcmp(dir, "/proc/sys/kernel/hostname") == 0;
        if (path_within_any(dir, lowers) && !strings_has(lowers, dir))
            strlcpy(machine->mount_in_overlay, dir, sizeof(machine->mount_in_overlay));
    }
    if (table)
        endmntent(table);
}

static enum container find_container(void)
{
    if (getenv("KUBERNETES_SERVICE_HOST"))
        return CONTAINER_POD;
    if (access("/run/.containerenv", F_OK) == 0)
        return CONTAINER_PODMAN;
    return access("/.dockerenv", F_OK) == 0 ? CONTAINER_DOCKER : CONTAINER_NONE;
}

static bool has_user_manager(void)
{
    unsigned uid = (unsigned)getuid();
    AUTO_FREE char *manager = xasprintf("/user.slice/user-%u.slice/user@%u.service/", uid, uid);
    AUTO_FREE char *controllers = xasprintf("/sys/fs/cgroup%scgroup.controllers", manager);

    /* Without that variable, as under cron, systemd-run cannot find the manager. */
    return getenv("XDG_RUNTIME_DIR") && file_has(controllers, "memory") &&
           !file_has("/proc/self/cgroup", manager);
}

bool machine_restricts_userns(void)
{
    return setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n");
}

void machine_examine(struct machine *machine, const char *temp, const struct strings *lowers)
{
    *machine = (struct machine){
        .container = find_container(),
        .in_sbxrun = getenv("SBXRUN") && setting_is("/proc/1/comm", "sbxrun-init\n"),
        .in_unit = getenv("INVOCATION_ID") && file_has("/proc/self/cgroup", ".service\n"),
        .has_user_manager = has_user_manager(),
        .has_cgroup2 = lies_on("/sys/fs/cgroup", CGROUP2_SUPER_MAGIC),
        .apparmor_restricts = machine_restricts_userns(),
        .clone_is_off = setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0\n"),
        .limit_is_zero = setting_is("/proc/sys/user/max_user_namespaces", "0\n"),
        .under_stock_profile = file_has("/proc/self/attr/current", "unpriv_bwrap"),
        .has_filter = prctl(PR_GET_SECCOMP) > 0,
        .has_profile = file_has("/proc/self/attr/current", "(enforce)"),
        .lacks_openat2 = syscall(SYS_openat2, -1, "", NULL, 0) < 0 && errno == ENOSYS,
        .root_lacks_setfcap = getuid() == 0 && prctl(PR_CAPBSET_READ, CAP_SETFCAP) == 0,
        .proc_has_only_pids = access("/proc/self", F_OK) == 0 && access("/proc/sys", F_OK) < 0,
        .temp_on_overlay = lies_on(temp, OVERLAYFS_SUPER_MAGIC),
    };
    read_mounts(machine, lowers);
}

/* Each call fails, for its arguments. */
static int try_calls(void *unused)
{
    (void)unused;
    prctl(PR_SET_DUMPABLE, 0);
    mount(NULL, NULL, NULL, 0, NULL);
    host_mounts_by_descriptor();
    ruleset_version();
    capabilities_use(false);
    return 0;
}

bool machine_filter_kills(void)
{
    int pid = prctl(PR_GET_SECCOMP) > 0 ? process_fork(try_calls, NULL) : -1, status;

    return pid > 0 && waitpid(pid, &status, 0) == pid && WIFSIGNALED(status) &&
           WTERMSIG(status) == SIGSYS;
}
