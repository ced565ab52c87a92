#include "base/process.h"

#include "base/clock.h"

#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int process_vfork(process_main *run, void *context)
{
    /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): posix_spawn cannot confine. */
    int pid = vfork(); /* cppcheck-suppress vforkCalled */

    if (pid == 0)
        _exit(run(context)); /* NOLINT(clang-analyzer-unix.Vfork): Linux allows a call. */
    return pid;
}

int process_fork(process_main *run, void *context)
{
    int pid = fork();

    if (pid == 0)
        _exit(run(context));
    return pid;
}

bool process_fail(struct error *err, const char *what)
{
    if (errno == EAGAIN)
        return fail(err, "cannot start %s: " PROCESS_LIMIT_CURE, what);
    return fail_errno(err, "cannot start %s", what);
}

bool process_reap_all(int id, uint64_t deadline)
{
    const struct timespec recheck = {.tv_nsec = 100000000};
    sigset_t child;
    int reaped;

    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, NULL);
    while ((reaped = waitpid(id, NULL, WNOHANG | __WALL)) >= 0) {
        if (reaped == 0 && clock_now() >= deadline)
            return false;
        if (reaped == 0)
            sigtimedwait(&child, NULL, &recheck);
    }
    return true;
}

void process_end(int pid, uint64_t within_ms)
{
    kill(pid, SIGKILL);
    process_reap_all(pid, clock_after(clock_now(), within_ms));
}

int process_open(int pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

bool process_signal(int process, int number)
{
    return syscall(SYS_pidfd_send_signal, process, number, NULL, 0) == 0;
}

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
