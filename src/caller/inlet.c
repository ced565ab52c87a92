#include "caller/inlet.h"

#include "sys/brief.h"
#include "sys/fd.h"
#include "sys/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define CHUNK (64 * KIB)
/* SIGIO says when the command reads. This is in case one is lost. */
#define LOOK_EVERY_MS 100
#define DEV_NULL makedev(1, 3)

void inlet_init(struct inlet *inlet)
{
    *inlet = (struct inlet){.pipe = -1, .reads = -1, .dev_null = -1};
}

static bool has_nothing(const struct stat *input, bool pass_terminal)
{
    return S_ISDIR(input->st_mode) || (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_WRONLY ||
           (S_ISCHR(input->st_mode) &&
            (input->st_rdev == DEV_NULL || (!pass_terminal && isatty(STDIN_FILENO))));
}

bool inlet_open(struct inlet *inlet, bool pass_terminal, int *far, struct error *err)
{
    struct stat input;
    int ends[2];

    *far = -1;
    if (fstat(STDIN_FILENO, &input) < 0)
        return fail_errno(err, "cannot examine standard input");
    if (has_nothing(&input, pass_terminal))
        return true;
    if (S_ISFIFO(input.st_mode))
        inlet->source = INLET_PIPE;
    else if (S_ISSOCK(input.st_mode))
        inlet->source = INLET_SOCKET;
    else
        inlet->source = !S_ISCHR(input.st_mode) && lseek(STDIN_FILENO, 0, SEEK_CUR) >= 0
                            ? INLET_FILE
                            : INLET_DEVICE;
    inlet->dev_null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    signal(SIGIO, SIG_DFL);
    inlet->reads = signals_open((const int[]){SIGIO, 0});
    if (inlet->dev_null >= 0 && inlet->reads >= 0 && pipe2(ends, O_CLOEXEC) == 0) {
        *far = ends[0];
        inlet->pipe = ends[1];
        if (fcntl(ends[1], F_SETOWN, getpid()) == 0 &&
            fcntl(ends[1], F_SETFL, O_NONBLOCK | O_ASYNC) == 0)
            return true;
    }
    fd_close(far);
    return fail_errno(err, "cannot make a pipe for standard input");
}

/* Copies the next bytes into our pipe. Returns as read does. */
static ssize_t lend(const struct inlet *inlet)
{
    char bytes[CHUNK];
    ssize_t len;

    if (inlet->source == INLET_PIPE)
        return tee(STDIN_FILENO, inlet->pipe, MIB, SPLICE_F_NONBLOCK);
    if (inlet->source == INLET_FILE)
        len = pread(STDIN_FILENO, bytes, sizeof(bytes), lseek(STDIN_FILENO, 0, SEEK_CUR));
    else if (inlet->source == INLET_SOCKET)
        len = recv(STDIN_FILENO, bytes, sizeof(bytes), MSG_PEEK | MSG_DONTWAIT);
    else
        len =
            brief_read(STDIN_FILENO, bytes, PIPE_BUF); /* It cannot be put back, so it must fit. */
    return len > 0 ? write(inlet->pipe, bytes, (size_t)len) : len;
}

/* Takes from the caller what the command has read. */
static void settle(struct inlet *inlet)
{
    size_t len = inlet->lent > 0 ? inlet->lent - MIN(inlet->lent, pipe_waiting(inlet->pipe)) : 0;
    char bytes[CHUNK];

    if (len == 0)
        return;
    if (inlet->source == INLET_PIPE) {
        pipe_discard(STDIN_FILENO, inlet->dev_null, len);
        pipe_grow_if_flooded(STDIN_FILENO, inlet->moved, len);
    } else if (inlet->source == INLET_FILE) {
        lseek(STDIN_FILENO, (off_t)len, SEEK_CUR);
    } else if (inlet->source == INLET_SOCKET) {
        recv(STDIN_FILENO, bytes, len, MSG_DONTWAIT);
    }
    pipe_grow_if_flooded(inlet->pipe, inlet->moved, len);
    inlet->lent -= len;
    inlet->moved += len;
}

void inlet_watch(const struct inlet *inlet, struct loop *loop)
{
    if (inlet->pipe < 0)
        return;
    if (inlet->lent > 0 || inlet->blocked) {
        loop_watch(loop, inlet->reads, POLLIN);
        loop_wake_at(loop, clock_after(loop->now, LOOK_EVERY_MS));
    } else {
        loop_watch(loop, STDIN_FILENO, POLLIN);
    }
}

void inlet_step(struct inlet *inlet, const struct loop *loop)
{
    bool had_lent = inlet->lent > 0;

    if (inlet->pipe < 0)
        return;
    /* Before the look, or a read that came between the two would go unnoticed. */
    if (loop_ready(loop, inlet->reads, POLLIN))
        signals_next(inlet->reads);
    settle(inlet);
    if (inlet->lent > 0 || !(loop_ready(loop, STDIN_FILENO, POLLIN) ||
                             (had_lent && inlet->source != INLET_DEVICE) || inlet->blocked))
        return;
    ssize_t len = lend(inlet);

    /* The command can fill its own input, through /dev/stdin. That must not make us spin. */
    inlet->blocked = len < 0 && errno == EAGAIN && pipe_waiting(inlet->pipe) > 0;
    inlet->lent = (size_t)MAX(len, 0);
    if (len < 0 && !fd_should_retry() && errno != EPIPE)
        inlet->error = errno;
    if (len == 0 || (len < 0 && !fd_should_retry()))
        fd_close(&inlet->pipe);
}

void inlet_close(struct inlet *inlet)
{
    if (inlet->pipe >= 0)
        settle(inlet);
    fd_close(&inlet->pipe);
    fd_close(&inlet->reads);
    fd_close(&inlet->dev_null);
}
