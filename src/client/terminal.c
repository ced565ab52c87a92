#include "client/terminal.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define RESTORER_ENDS_WITHIN_MS 2000

void terminal_size(int fd, struct pty_size *size)
{
    struct winsize window;

    if (ioctl(fd, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 && window.ws_row > 0)
        *size = (struct pty_size){.columns = window.ws_col, .rows = window.ws_row};
}

bool terminal_is_foreground(int fd)
{
    pid_t group = tcgetpgrp(fd);

    return group < 0 || group == getpgrp();
}

/* Restores the modes, unless somebody such as the caller's shell has set others since. */
static void restore(const struct terminal *terminal)
{
    struct termios now;

    if (tcgetattr(STDIN_FILENO, &now) == 0 && now.c_lflag == terminal->raw.c_lflag &&
        now.c_oflag == terminal->raw.c_oflag)
        tcsetattr(STDIN_FILENO, TCSANOW, &terminal->before);
}

static _Noreturn void restorer_main(const struct terminal *terminal, int from_parent)
{
    setsid();
    fd_close_others(&from_parent, 1);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    fd_wait(from_parent, POLLIN, NEVER);
    restore(terminal);
    _exit(0);
}

bool terminal_make_raw(struct terminal *terminal, struct error *err)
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
    AUTO_FD int read_end = ends[0];
    AUTO_FD int write_end = ends[1];
    int pid = fork();

    if (pid == 0)
        restorer_main(terminal, read_end);
    if (pid < 0)
        return fail_errno(err, "cannot start a process");
    terminal->restorer = pid;
    terminal->restorer_pipe = fd_take(&write_end);
    if (tcsetattr(STDIN_FILENO, TCSANOW, &terminal->raw) < 0)
        return fail_errno(err, "cannot set the terminal's modes");
    return true;
}

void terminal_suspend(const struct terminal *terminal)
{
    if (terminal->restorer)
        restore(terminal);
}

void terminal_resume(const struct terminal *terminal)
{
    if (terminal->restorer && terminal_is_foreground(STDIN_FILENO))
        tcsetattr(STDIN_FILENO, TCSANOW, &terminal->raw);
}

void terminal_release(struct terminal *terminal)
{
    if (!terminal->restorer)
        return;
    restore(terminal);
    fd_close(&terminal->restorer_pipe);
    process_end(terminal->restorer, RESTORER_ENDS_WITHIN_MS);
    terminal->restorer = 0;
}
