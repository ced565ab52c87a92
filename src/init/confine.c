#include "init/confine.h"

#include "base/process.h"
#include "init/landlock.h"
#include "init/readonly_proc.h"
#include "init/seccomp.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static bool check_identities(const struct setup *setup, struct error *err)
{
    for (size_t i = 0; i < setup->identity_count; i++) {
        const struct identity *expected = &setup->identities[i];
        struct stat found;

        if (lstat(expected->path, &found) < 0)
            return fail_errno(err, "cannot reach %s in the sandbox", expected->path);
        if (found.st_dev != expected->device || found.st_ino != expected->inode)
            return fail(err, "%s was replaced while the sandbox was starting; try again",
                        expected->path);
    }
    return true;
}

static bool check_writable(const struct setup *setup, struct error *err)
{
    for (size_t i = 0; i < setup->promised.count; i++) {
        if (access(setup->promised.items[i], W_OK) < 0) {
            error_set_errno(err, "the command could not write to %s", setup->promised.items[i]);
            return fail(err, "%s; %schange its owner or mode, or name another path", err->text,
                        getuid() == 0 ? "root has no capabilities inside, so " : "");
        }
    }
    return true;
}

/* bwrap has no option for this before version 0.5. */
static bool set_shared_modes(const struct setup *setup, struct error *err)
{
    for (size_t i = 0; i < setup->shared.count; i++)
        if (chmod(setup->shared.items[i], S_ISVTX | ACCESSPERMS) < 0)
            return fail_errno(err, "cannot set the mode of %s in the sandbox",
                              setup->shared.items[i]);
    return true;
}

static bool lower_limit(unsigned resource, uint64_t value)
{
    struct rlimit limit;

    if (value == UNLIMITED)
        return true;
    if (getrlimit(resource, &limit) < 0)
        return false;
    limit.rlim_cur = limit.rlim_max = (rlim_t)MIN(limit.rlim_max, value);
    return setrlimit(resource, &limit) == 0;
}

/* A host that pipes cores to a collector ignores a limit of 0, and skips the dump only at 1. */
static bool keep_cores_off_the_host(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_CORE, &limit) < 0)
        return false;
    limit.rlim_cur = MIN(MAX(limit.rlim_cur, 1), limit.rlim_max);
    return setrlimit(RLIMIT_CORE, &limit) == 0;
}

bool confine_sandbox(const struct setup *setup, unsigned *degraded, struct error *err)
{
    /* The init counts as one process. */
    uint64_t procs = setup->procs == UNLIMITED ? UNLIMITED : setup->procs + 1;

    /* Only root's init has capabilities. It needs them for these mounts, and for nothing after. */
    if (setup->is_root && !readonly_proc_and_dev(degraded, err))
        return false;
    if (!capabilities_drop())
        return fail_errno(err, "cannot drop capabilities");

    /* Another sandbox may have swapped a path between the plan and the mount. */
    if (!check_identities(setup, err))
        return false;
    /* The init now has the command's rights, so it can tell whether the command could write. */
    if (!check_writable(setup, err) || !set_shared_modes(setup, err))
        return false;

    /* Without capabilities, no process can raise a hard limit again. */
    if (!lower_limit(RLIMIT_NPROC, procs) || !lower_limit(RLIMIT_FSIZE, setup->file_size) ||
        !keep_cores_off_the_host())
        return fail_errno(err, "cannot set the limits on processes and file size");

    /* Landlock stops the writes and connections that a read-only mount lets through. */
    if (!landlock_confine(setup, err))
        return false;

    /* Seccomp refuses the calls that reach past the namespaces, or could undo the mounts. */
    if (!seccomp_is_available())
        *degraded |= DEGRADED_SECCOMP;
    if (!setup->job_filters && !seccomp_install(seccomp_sandbox_rules, setup->permit))
        return fail_errno(err, "cannot install the seccomp filter");
    return true;
}
