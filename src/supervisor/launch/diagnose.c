#include "supervisor/launch/diagnose.h"

#include "base/fd.h"
#include "base/path.h"

#include <bsd/string.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/vfs.h>
#include <unistd.h>

static bool setting_is(const char *path, const char *value)
{
    char text[32];

    return file_read_text(AT_FDCWD, path, text, sizeof(text)) && strcmp(text, value) == 0;
}

static void find_mount_beneath(struct machine *machine, const struct strings *dirs)
{
    FILE *table = dirs->count > 0 ? setmntent("/proc/self/mounts", "re") : NULL;

    for (const struct mntent *entry; table && (entry = getmntent(table));)
        for (size_t i = 0; i < dirs->count; i++)
            if (path_within(entry->mnt_dir, dirs->items[i]) &&
                strcmp(entry->mnt_dir, dirs->items[i]) != 0)
                strlcpy(machine->mount_in_overlay, entry->mnt_dir,
                        sizeof(machine->mount_in_overlay));
    if (table)
        endmntent(table);
}

void machine_examine(struct machine *machine, const char *temp, const struct plan *plan)
{
    struct statfs found;

    *machine = (struct machine){
        .in_sbxrun = getenv("SBXRUN") && setting_is("/proc/1/comm", "sbxrun-init\n"),
        .in_container = access("/.dockerenv", F_OK) == 0 ||
                        access("/run/.containerenv", F_OK) == 0 ||
                        getenv("KUBERNETES_SERVICE_HOST"),
        .apparmor_restricts =
            setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n"),
        .clone_is_off = setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0\n"),
        .limit_is_zero = setting_is("/proc/sys/user/max_user_namespaces", "0\n"),
        .temp_on_overlay = statfs(temp, &found) == 0 && found.f_type == OVERLAYFS_SUPER_MAGIC,
    };
    find_mount_beneath(machine, &plan->lowers);
}

static const char *namespace_cure(const struct machine *machine)
{
    if (machine->in_sbxrun)
        return "this is inside another sbxrun; run that one as an ordinary user, with --permit "
               "userns,mounts";
    if (machine->limit_is_zero)
        return "the limit on them is 0; as root, run: sysctl -w user.max_user_namespaces=15000";
    if (machine->clone_is_off)
        return "they are turned off for ordinary users; as root, run: sysctl -w "
               "kernel.unprivileged_userns_clone=1";
    if (machine->in_container)
        return "the container forbids them; start it with --security-opt seccomp=unconfined "
               "--security-opt apparmor=unconfined --security-opt systempaths=unconfined";
    if (machine->apparmor_restricts)
        return "AppArmor restricts them; give bwrap the profile shown in sbxrun-security(7), or as "
               "root run: sysctl -w kernel.apparmor_restrict_unprivileged_userns=0";
    return "a seccomp filter, a chroot or a security policy around sbxrun forbids them, or the "
           "limits in /proc/sys/user are used up; lift that, or run sbxrun outside it";
}

static enum bwrap_failure classify(const char *complaint)
{
    static const struct {
        const char *pattern;
        enum bwrap_failure failure;
    } signs[] = {
        {"*new namespace*", BWRAP_NO_NAMESPACE},
        {"*[ug]id map*", BWRAP_NO_NAMESPACE},
        {"*RTM_NEW*", BWRAP_NO_NAMESPACE},
        {"*make / slave*", BWRAP_NO_NAMESPACE},
        {"*unshare user*", BWRAP_NO_NAMESPACE},
        {"*setgroups*", BWRAP_NO_NAMESPACE},
        {"*--overlay*", BWRAP_NO_OVERLAY},
        {"*overlay mount*", BWRAP_NO_OVERLAY},
        {"*mount proc*", BWRAP_NO_PROC},
        {"*Unknown option*", BWRAP_TOO_OLD},
        {"*execvp /*Permission denied*", BWRAP_EXEC_DENIED},
        {"*execvp /*", BWRAP_EXEC_FAILED},
    };

    for (size_t i = 0; i < COUNT(signs); i++)
        if (fnmatch(signs[i].pattern, complaint, 0) == 0)
            return signs[i].failure;
    return BWRAP_OTHER;
}

void diagnose_overlay(const char *complaint, const struct machine *machine, struct error *err)
{
    if (strstr(complaint, "Unknown option"))
        error_set(err, "--overlay: on this machine bwrap must make the mounts, which takes "
                       "bubblewrap 0.11 or later; upgrade it, or see sbxrun --doctor");
    else if (machine->mount_in_overlay[0])
        error_set(err,
                  "--overlay: the kernel refuses a directory that holds a mount, and %s is one; "
                  "name directories beside or beneath it",
                  machine->mount_in_overlay);
    else if (machine->temp_on_overlay)
        error_set(err, "--overlay: the changes are kept under TMPDIR, which is itself on an "
                       "overlay; set TMPDIR to a volume or a tmpfs");
    else
        error_set(err,
                  "--overlay needs Linux 5.11 or later, and a TMPDIR on a local file system (%s)",
                  complaint);
}

enum bwrap_failure diagnose(const char *bwrap, const char *complaint, const struct machine *machine,
                            struct error *err)
{
    enum bwrap_failure failure = classify(complaint);

    if (failure == BWRAP_NO_NAMESPACE)
        error_set(err, "cannot make user namespaces: %s (%s)", namespace_cure(machine), complaint);
    else if (failure == BWRAP_NO_OVERLAY)
        diagnose_overlay(complaint, machine, err);
    else if (failure == BWRAP_NO_PROC)
        error_set(err,
                  "cannot mount /proc in a new namespace, because part of the present one is "
                  "masked; start the container with --security-opt systempaths=unconfined (%s)",
                  complaint);
    else if (failure == BWRAP_TOO_OLD)
        error_set(err, "%s is too old; install bubblewrap 0.8 or later (%s)", bwrap, complaint);
    else if (*complaint)
        error_set(
            err, "%s could not make the sandbox: %s; check the paths given, or run sbxrun --doctor",
            bwrap, complaint);
    else
        error_set(err,
                  "%s ended without making a sandbox or saying why; check that it is bubblewrap's, "
                  "and run sbxrun --doctor",
                  bwrap);
    return failure;
}
