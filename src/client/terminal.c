#include "client/terminal.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define GUARDIAN_ENDS_WITHIN_MS 2000

void terminal_size(int fd, struct pty_size *size)
{
    struct winsize window;

    if (ioctl(fd, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 && window.ws_row > 0)
        *size = (struct pty_size){window.ws_col, window.ws_row};
}

bool terminal_is_foreground(int fd)
{
    pid_t group = tcgetpgrp(fd);

    return group < 0 || group == getpgrp();
}

/* Unless somebody, such as the caller's shell, has set modes of their own since. */
static void restore(const struct terminal *terminal)
{
    struct termios now;

    if (tcgetattr(STDIN_FILENO, &now) == 0 && now.c_lflag == terminal->raw.c_lflag &&
        now.c_oflag == terminal->raw.c_oflag)
        tcsetattr(STDIN_FILENO, TCSANOW, &terminal->before);
}

static _Noreturn void guard(const struct terminal *terminal, int lifeline)
{
    setsid();
    fd_close_others(&lifeline, 1);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    fd_wait(lifeline, POLLIN, NEVER);
    restore(terminal);
    _exit(0);
}

bool terminal_take(struct terminal *terminal, struct error *err)
{
    int ends[2];

    if (tcgetattr(STDIN_FILENO, &terminal->before) < 0)
        return true;
    if (!terminal_is_foreground(STDIN_FILENO))
        return fail(err, "--interactive needs the terminal; run it in the foreground");
    terminal->raw = terminal->before;
    cfmakeraw(&terminal->raw);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot make a pipe");
    int pid = fork();

    if (pid == 0)
        guard(terminal, ends[0]);
    fd_close(&ends[0]);
    if (pid < 0) {
        fd_close(&ends[1]);
        return fail_errno(err, "cannot start a process");
    }
    terminal->guardian = pid;
    terminal->lifeline = ends[1];
    return tcsetattr(STDIN_FILENO, TCSANOW, &terminal->raw) == 0 ||
           fail_errno(err, "cannot set the terminal's modes");
}

void terminal_lend(const struct terminal *terminal)
{
    if (terminal->guardian)
        restore(terminal);
}

void terminal_take_back(const struct terminal *terminal)
{
    if (terminal->guardian && terminal_is_foreground(STDIN_FILENO))
        tcsetattr(STDIN_FILENO, TCSANOW, &terminal->raw);
}

void terminal_release(struct terminal *terminal)
{
    if (!terminal->guardian)
        return;
    restore(terminal);
    fd_close(&terminal->lifeline);
    process_end(terminal->guardian, GUARDIAN_ENDS_WITHIN_MS);
    terminal->guardian = 0;
}
