#include "supervisor/pty.h"

#include "base/fd.h"

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define EOF_EVERY_MS 50

void pty_init(struct pty *pty, int input)
{
    *pty = (struct pty){.input = input, .slave = -1};
    if (input >= 0)
        fd_set_nonblocking(input);
}

void pty_watch(const struct pty *pty, int master, struct loop *loop)
{
    if (pty->slave < 0 || master < 0)
        return;
    if (pty->at < pty->len)
        loop_watch(loop, master, POLLOUT);
    else if (pty->input >= 0)
        loop_watch(loop, pty->input, POLLIN);
    else
        loop_wake_at(loop, pty->eof_at);
}

/*
 * A terminal has no lasting end: each reader uses up one end-of-file character. So another is
 * typed whenever the last is gone. A program that reads raw keys gets just one.
 */
static void type_eof(struct pty *pty, int master, uint64_t now)
{
    struct termios modes;

    pty->eof_at = clock_after(now, EOF_EVERY_MS);
    if (tcgetattr(pty->slave, &modes) < 0 || fd_wait(pty->slave, POLLIN, 0))
        return;
    bool raw = !(modes.c_lflag & ICANON);

    if ((!raw || !pty->eof_typed) && write(master, &modes.c_cc[VEOF], 1) == 1)
        pty->eof_typed = raw;
}

void pty_step(struct pty *pty, int master, const struct loop *loop)
{
    if (pty->slave < 0 || master < 0)
        return;
    if (pty->at == pty->len && loop_ready(loop, pty->input, POLLIN)) {
        ssize_t len = read(pty->input, pty->pending, sizeof(pty->pending));

        pty->at = 0;
        pty->len = (size_t)MAX(len, 0);
        if (len == 0 || (len < 0 && !fd_should_retry()))
            fd_close(&pty->input);
    }
    if (pty->at < pty->len) {
        ssize_t len = write(master, pty->pending + pty->at, pty->len - pty->at);

        pty->at = len < 0 && !fd_should_retry() ? pty->len : pty->at + (size_t)MAX(len, 0);
    } else if (pty->input < 0 && loop->now >= pty->eof_at) {
        type_eof(pty, master, loop->now);
    }
}

void pty_resize(int master, struct pty_size size)
{
    ioctl(master, TIOCSWINSZ,
          &(struct winsize){.ws_col = (unsigned short)size.columns,
                            .ws_row = (unsigned short)size.rows});
}

void pty_close(struct pty *pty)
{
    fd_close(&pty->input);
    fd_close(&pty->slave);
}
