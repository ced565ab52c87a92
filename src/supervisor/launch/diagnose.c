#include "supervisor/launch/diagnose.h"

#include "base/process.h"

#include <fnmatch.h>

#define STOCK_BWRAP "/usr/bin/bwrap"

static void container_cure(const char *complaint, const struct machine *machine, struct error *cure)
{
    bool is_podman = machine->container == CONTAINER_PODMAN;
    /* podman's own filter allows all that is needed. */
    bool is_custom = !machine->has_profile && strstr(complaint, "new namespace");
    bool needs_seccomp = machine->has_filter && (!is_podman || is_custom);
    const char *unmask =
        is_podman ? " --security-opt 'unmask=/proc/*'" : " --security-opt systempaths=unconfined";

    if (machine->container == CONTAINER_POD)
        error_set(cure, "give the pod hostUsers: false, and its container a securityContext with "
                        "procMount: Unmasked, and with type: Unconfined for seccompProfile and "
                        "appArmorProfile");
    else
        error_set(cure, "start the container with%s%s%s", machine->covers_tunables ? unmask : "",
                  machine->has_profile ? " --security-opt apparmor=unconfined" : "",
                  needs_seccomp ? " --security-opt seccomp=unconfined" : "");
}

static bool is_a_containers_doing(const struct machine *machine)
{
    return machine->container != CONTAINER_NONE &&
           (machine->covers_tunables || machine->has_profile || machine->has_filter);
}

static const char *apparmor_cure(const char *bwrap)
{
    if (strcmp(bwrap, STOCK_BWRAP) != 0)
        return "AppArmor restricts them, and its stock profile covers only " STOCK_BWRAP
               "; use that one, or name this one in the profile shown in sbxrun-security(7)";
    return "AppArmor restricts them; as root, turn on its stock profile for bwrap: apt-get install "
           "apparmor-profiles && cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict "
           "/etc/apparmor.d/ && apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict";
}

static const char *namespace_cure(const char *bwrap, const char *complaint,
                                  const struct machine *machine, struct error *room)
{
    if (machine->under_stock_profile)
        return "the AppArmor profile of the sandbox around this one forbids them; run that one "
               "with "
               "the profile for permits in sbxrun-security(7)";
    if (machine->in_sbxrun)
        return "this is inside another sbxrun; run that one as an ordinary user, with --permit "
               "userns,mounts";
    if (machine->limit_is_zero)
        return "the limit on them is 0; as root, run: sysctl -w user.max_user_namespaces=15000";
    if (machine->clone_is_off)
        return "they are turned off for ordinary users; as root, run: sysctl -w "
               "kernel.unprivileged_userns_clone=1";
    if (machine->root_lacks_setfcap && strstr(complaint, "uid map"))
        return "root needs CAP_SETFCAP to be root in one; run as another user, or keep that "
               "capability, as with --cap-add SETFCAP";
    if (is_a_containers_doing(machine)) {
        container_cure(complaint, machine, room);
        return room->text;
    }
    if (machine->apparmor_restricts)
        return apparmor_cure(bwrap);
    if (machine->in_unit)
        return "the unit forbids them; remove its RestrictNamespaces=, or add @mount to its "
               "SystemCallFilter=";
    return "a seccomp filter, a chroot or a security policy around sbxrun forbids them, or the "
           "limits in /proc/sys/user are used up; lift that, or run sbxrun outside it";
}

static void diagnose_proc(const char *complaint, const struct machine *machine, struct error *err)
{
    if (machine->container != CONTAINER_NONE && machine->covers_tunables)
        container_cure(complaint, machine, err);
    else if (machine->covers_tunables || machine->covers_logs || machine->covers_hostname)
        error_set(err, "in the systemd unit, turn off%s%s%s",
                  machine->covers_tunables ? " ProtectKernelTunables=" : "",
                  machine->covers_logs ? " ProtectKernelLogs=" : "",
                  machine->covers_hostname ? " ProtectHostname=" : "");
    else
        error_set(err, "unmount what findmnt -R /proc shows beneath it; in a Docker container, "
                       "start that with --security-opt systempaths=unconfined");
    error_set(err,
              "cannot mount /proc in a new namespace, because part of the present one is masked; "
              "%s (%s)",
              err->text, complaint);
}

const char *diagnose_cgroup(const struct machine *machine)
{
    if (machine->container != CONTAINER_NONE || machine->in_sbxrun || !machine->has_cgroup2)
        return NULL;
    /* Not with the command as its arguments, in which systemd 258 would expand variables. */
    if (machine->has_user_manager && !machine->in_unit)
        return "run sbxrun from the shell that systemd-run --user --scope bash starts";
    return machine->in_unit ? "give the unit Delegate=yes" : NULL;
}

static enum bwrap_failure classify(const char *complaint)
{
    static const struct {
        const char *pattern;
        enum bwrap_failure failure;
    } signs[] = {
        {"*Resource temporarily unavailable*", BWRAP_NO_PROCESS},
        {"*NETLINK_ROUTE socket*", BWRAP_NO_NETLINK},
        {"*new namespace*", BWRAP_NO_NAMESPACE},
        {"*[ug]id map*", BWRAP_NO_NAMESPACE},
        {"*RTM_NEW*", BWRAP_NO_NAMESPACE},
        {"*make / slave*", BWRAP_NO_NAMESPACE},
        {"*unshare user*", BWRAP_NO_NAMESPACE},
        {"*setgroups*", BWRAP_NO_NAMESPACE},
        {"*--overlay*", BWRAP_NO_OVERLAY},
        {"*overlay mount*", BWRAP_NO_OVERLAY},
        {"*mount proc*", BWRAP_NO_PROC},
        /* Version 0.4 cannot cover a socket. */
        {"*create file*No such device or address*", BWRAP_TOO_OLD},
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
    struct error cure;

    if (machine->proc_has_only_pids)
        error_set(err,
                  "bwrap needs the whole of /proc; in the systemd unit, remove ProcSubset=pid (%s)",
                  complaint);
    else if (failure == BWRAP_NO_PROCESS)
        error_set(err, "bwrap cannot start the sandbox: " PROCESS_LIMIT_CURE " (%s)", complaint);
    else if (failure == BWRAP_NO_NETLINK)
        error_set(err,
                  "bwrap cannot set the sandbox's network up; in the systemd unit, add AF_NETLINK "
                  "to RestrictAddressFamilies= (%s)",
                  complaint);
    else if (failure == BWRAP_NO_NAMESPACE)
        error_set(err, "cannot make user namespaces: %s (%s)",
                  namespace_cure(bwrap, complaint, machine, &cure), complaint);
    else if (failure == BWRAP_NO_OVERLAY)
        diagnose_overlay(complaint, machine, err);
    else if (failure == BWRAP_NO_PROC)
        diagnose_proc(complaint, machine, err);
    else if (failure == BWRAP_TOO_OLD)
        error_set(err, "%s is too old; install bubblewrap 0.5 or later (%s)", bwrap, complaint);
    else if (machine->lacks_openat2 && machine->has_filter && strstr(complaint, "not implemented"))
        error_set(err,
                  "this bwrap needs openat2, which is filtered; in the systemd unit, remove "
                  "RestrictSUIDSGID=, and use User= in place of DynamicUser= (%s)",
                  complaint);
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
