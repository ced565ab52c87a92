#include "client/timed_io.h"

#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#define LONGEST_WAIT_US 5000

static void interrupt(int signal)
{
    (void)signal;
}

/* The timer repeats, in case it first rings before the call has begun to wait. */
static void set_timer(suseconds_t us)
{
    static bool prepared;
    int cause = errno;

    if (!prepared) {
        sigset_t alarm;

        sigemptyset(&alarm);
        sigaddset(&alarm, SIGALRM);
        prepared = sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL) == 0 &&
                   sigprocmask(SIG_UNBLOCK, &alarm, NULL) == 0;
    }
    if (prepared)
        setitimer(ITIMER_REAL,
                  &(struct itimerval){.it_interval.tv_usec = us, .it_value.tv_usec = us}, NULL);
    errno = cause;
}

ssize_t timed_read(int fd, void *data, size_t len)
{
    set_timer(LONGEST_WAIT_US);
    ssize_t got = read(fd, data, len);

    set_timer(0);
    return got;
}

ssize_t timed_write(int fd, const void *data, size_t len)
{
    set_timer(LONGEST_WAIT_US);
    ssize_t wrote = write(fd, data, len);

    set_timer(0);
    return wrote;
}
