#include "base/signals.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

const int signals_that_cancel[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, 0};

int signals_open(const int *numbers)
{
    sigset_t set;

    sigemptyset(&set);
    for (; *numbers; numbers++) {
        struct sigaction action;

        if (sigaction(*numbers, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, *numbers);
    }
    if (sigprocmask(SIG_BLOCK, &set, NULL) < 0)
        return -1;
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

int signals_next(int fd)
{
    struct signalfd_siginfo info;

    return read(fd, &info, sizeof(info)) == sizeof(info) ? (int)info.ssi_signo : 0;
}

bool signals_ask_to_end(void)
{
    sigset_t waiting;

    if (sigpending(&waiting) < 0)
        return false;
    for (const int *number = signals_that_cancel; *number; number++)
        if (sigismember(&waiting, *number))
            return true;
    return false;
}

void signals_reset(void)
{
    /* All zeroes is SIG_DFL. libc refuses to touch the two signals that it keeps for itself. */
    static const uint64_t default_action[8];

    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, default_action, NULL, NSIG / 8);
    signals_unblock();
}

void signals_unblock(void)
{
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void signal_self(int number)
{
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, number);
    kill(getpid(), number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}
