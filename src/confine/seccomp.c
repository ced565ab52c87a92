#include "confine/seccomp.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Once the listener has a call, only a fatal signal interrupts it. It came with Linux 5.19. */
#define WAIT_KILLABLE_RECV (1UL << 5)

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

int seccomp_install_watching(const struct filter_rule *rules, unsigned permit)
{
    struct filter filter;

    /* cppcheck-suppress knownConditionTrueFalse ; it knows no processor */
    if (!seccomp_is_available())
        return -1;
    filter_build_watching(&filter, ABI_NATIVE, rules, permit);

    const struct sock_fprog program = {.len = filter.len, .filter = filter.code};
    long listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                            SECCOMP_FILTER_FLAG_NEW_LISTENER | WAIT_KILLABLE_RECV, &program);

    if (listener < 0 && errno == EINVAL)
        listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                           &program);
    return (int)listener;
}
