#include "base/capabilities.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool exchange(long call, struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3])
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};

    return syscall(call, &header, sets) == 0;
}

bool capabilities_use(bool use)
{
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    if (!exchange(SYS_capget, sets))
        return false;
    for (int i = 0; i < _LINUX_CAPABILITY_U32S_3; i++)
        sets[i].effective = use ? sets[i].permitted : 0;
    return exchange(SYS_capset, sets);
}

bool capabilities_drop(void)
{
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    unsigned long bit = 0;

    /* Empty the bounding set. EINVAL ends it; after EPERM, no_new_privs must do the work alone. */
    while (prctl(PR_CAPBSET_READ, bit) == 0 || prctl(PR_CAPBSET_DROP, bit) == 0)
        bit++;
    if (errno != EINVAL && errno != EPERM)
        return false;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return false;
    return exchange(SYS_capset, none);
}
