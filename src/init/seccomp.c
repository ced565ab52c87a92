#include "init/seccomp.h"

#include "init/filter.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#if defined(__x86_64__) && defined(__LP64__) || defined(__i386__)
static const int machine = MACHINE_X86;
#elif defined(__AARCH64EL__) || defined(__ARMEL__)
static const int machine = MACHINE_ARM;
#else
static const int machine = -1;
#endif

bool seccomp_is_available(void)
{
    /* A kernel with filters complains of the missing program, and one without of the mode. */
    return machine >= 0 &&
           (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) == 0 || errno != EINVAL);
}

static bool install(enum filter_layer layer, unsigned permit)
{
    struct filter filter;

    /* cppcheck-suppress knownConditionTrueFalse ; it knows no processor */
    if (!seccomp_is_available())
        return true;
    filter_build(&filter, (enum filter_machine)machine, layer, permit);
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                 &(struct sock_fprog){filter.len, filter.code}) == 0;
}

bool seccomp_confine(unsigned permit)
{
    return install(LAYER_SANDBOX, permit);
}

bool seccomp_pin_job_id(void)
{
    return install(LAYER_JOB, 0);
}
