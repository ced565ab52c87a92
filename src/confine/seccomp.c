#include "confine/seccomp.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>

bool seccomp_is_available(void)
{
    /* A kernel with filters rejects the NULL program (EFAULT), and one without them the mode. */
    return ABI_NATIVE != ABIS &&
           (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) == 0 || errno != EINVAL);
}

static bool install(struct filter *filter)
{
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                 &(struct sock_fprog){.len = filter->len, .filter = filter->code}) == 0;
}

bool seccomp_install(const struct filter_rule *rules, unsigned permit)
{
    struct filter filter;

    /* cppcheck-suppress knownConditionTrueFalse ; it knows no processor */
    if (!seccomp_is_available())
        return true;
    filter_build(&filter, ABI_NATIVE, rules, permit);
    return install(&filter);
}

bool seccomp_install_allowlist(const struct filter_pass *passes, size_t count)
{
    struct filter filter;

    /* cppcheck-suppress knownConditionTrueFalse ; it knows no processor */
    if (!seccomp_is_available())
        return true;
    filter_build_allowlist(&filter, ABI_NATIVE, passes, count);
    return install(&filter);
}
