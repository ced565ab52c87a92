#include "base/kernel.h"

#include <errno.h>
#include <linux/landlock.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int kernel_landlock_version(void)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

    /* EPERM is how a container's seccomp filter refuses a call that it does not know. */
    if (version < 0 && (errno == ENOSYS || errno == EOPNOTSUPP || errno == EPERM))
        return 0;
    return (int)version;
}

bool kernel_counts_procs_by_namespace(void)
{
    struct utsname name;

    return uname(&name) == 0 && strverscmp(name.release, "5.14") >= 0;
}
