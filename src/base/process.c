#include "base/process.h"

#include "base/clock.h"

#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int process_borrow(process_main *run, void *context)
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
