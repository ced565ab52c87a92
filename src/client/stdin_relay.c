#include "client/stdin_relay.h"

#include "base/fd.h"
#include "base/signals.h"
#include "client/timed_io.h"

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

void stdin_relay_init(struct stdin_relay *stdin_relay)
{
    *stdin_relay = (struct stdin_relay){.pipe = -1, .reads = -1, .dev_null = -1};
}

static bool has_nothing(const struct stat *input, bool pass_terminal)
{
    return S_ISDIR(input->st_mode) || (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_WRONLY ||
           (S_ISCHR(input->st_mode) &&
            (input->st_rdev == DEV_NULL || (!pass_terminal && isatty(STDIN_FILENO))));
}

bool stdin_relay_open(struct stdin_relay *stdin_relay, bool pass_terminal, int *far,
                      struct error *err)
{
    struct stat input;
    int ends[2];

    *far = -1;
    if (fstat(STDIN_FILENO, &input) < 0)
        return fail_errno(err, "cannot examine standard input");
    if (has_nothing(&input, pass_terminal))
        return true;
    if (S_ISFIFO(input.st_mode))
        stdin_relay->source = STDIN_PIPE;
    else if (S_ISSOCK(input.st_mode))
        stdin_relay->source = STDIN_SOCKET;
    else
        stdin_relay->source = !S_ISCHR(input.st_mode) && lseek(STDIN_FILENO, 0, SEEK_CUR) >= 0
                                  ? STDIN_FILE
                                  : STDIN_DEVICE;
    stdin_relay->dev_null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    signal(SIGIO, SIG_DFL);
    stdin_relay->reads = signals_open((const int[]){SIGIO, 0});
    if (stdin_relay->dev_null >= 0 && stdin_relay->reads >= 0 && pipe2(ends, O_CLOEXEC) == 0) {
        *far = ends[0];
        stdin_relay->pipe = ends[1];
        if (fcntl(ends[1], F_SETOWN, getpid()) == 0 &&
            fcntl(ends[1], F_SETFL, O_NONBLOCK | O_ASYNC) == 0)
            return true;
    }
    fd_close(far);
    return fail_errno(err, "cannot make a pipe for standard input");
}

/* Copies the next bytes into our pipe. Returns as read does. */
static ssize_t lend(const struct stdin_relay *stdin_relay)
{
    char bytes[CHUNK];
    ssize_t len;

    if (stdin_relay->source == STDIN_PIPE)
        return tee(STDIN_FILENO, stdin_relay->pipe, MIB, SPLICE_F_NONBLOCK);
    if (stdin_relay->source == STDIN_FILE)
        len = pread(STDIN_FILENO, bytes, sizeof(bytes), lseek(STDIN_FILENO, 0, SEEK_CUR));
    else if (stdin_relay->source == STDIN_SOCKET)
        len = recv(STDIN_FILENO, bytes, sizeof(bytes), MSG_PEEK | MSG_DONTWAIT);
    else
        len =
            timed_read(STDIN_FILENO, bytes, PIPE_BUF); /* It cannot be put back, so it must fit. */
    return len > 0 ? write(stdin_relay->pipe, bytes, (size_t)len) : len;
}

/* Takes from the caller what the command has read. */
static void settle(struct stdin_relay *stdin_relay)
{
    size_t len = stdin_relay->lent > 0
                     ? stdin_relay->lent - MIN(stdin_relay->lent, pipe_waiting(stdin_relay->pipe))
                     : 0;
    char bytes[CHUNK];

    if (len == 0)
        return;
    if (stdin_relay->source == STDIN_PIPE) {
        pipe_discard(STDIN_FILENO, stdin_relay->dev_null, len);
        pipe_grow_if_flooded(STDIN_FILENO, stdin_relay->moved, len);
    } else if (stdin_relay->source == STDIN_FILE) {
        lseek(STDIN_FILENO, (off_t)len, SEEK_CUR);
    } else if (stdin_relay->source == STDIN_SOCKET) {
        recv(STDIN_FILENO, bytes, len, MSG_DONTWAIT);
    }
    pipe_grow_if_flooded(stdin_relay->pipe, stdin_relay->moved, len);
    stdin_relay->lent -= len;
    stdin_relay->moved += len;
}

void stdin_relay_watch(const struct stdin_relay *stdin_relay, struct loop *loop)
{
    if (stdin_relay->pipe < 0)
        return;
    if (stdin_relay->lent > 0 || stdin_relay->blocked) {
        loop_watch(loop, stdin_relay->reads, POLLIN);
        loop_wake_at(loop, clock_after(loop->now, LOOK_EVERY_MS));
    } else {
        loop_watch(loop, STDIN_FILENO, POLLIN);
    }
}

void stdin_relay_step(struct stdin_relay *stdin_relay, const struct loop *loop)
{
    bool had_lent = stdin_relay->lent > 0;

    if (stdin_relay->pipe < 0)
        return;
    /* Before the look, or a read that came between the two would go unnoticed. */
    if (loop_ready(loop, stdin_relay->reads, POLLIN))
        signals_next(stdin_relay->reads);
    settle(stdin_relay);
    if (stdin_relay->lent > 0 ||
        !(loop_ready(loop, STDIN_FILENO, POLLIN) ||
          (had_lent && stdin_relay->source != STDIN_DEVICE) || stdin_relay->blocked))
        return;
    ssize_t len = lend(stdin_relay);

    /* The command can fill its own input, through /dev/stdin. That must not make us spin. */
    stdin_relay->blocked = len < 0 && errno == EAGAIN && pipe_waiting(stdin_relay->pipe) > 0;
    stdin_relay->lent = (size_t)MAX(len, 0);
    if (len < 0 && !fd_should_retry() && errno != EPIPE)
        stdin_relay->error = errno;
    if (len == 0 || (len < 0 && !fd_should_retry()))
        fd_close(&stdin_relay->pipe);
}

void stdin_relay_close(struct stdin_relay *stdin_relay)
{
    if (stdin_relay->pipe >= 0)
        settle(stdin_relay);
    fd_close(&stdin_relay->pipe);
    fd_close(&stdin_relay->reads);
    fd_close(&stdin_relay->dev_null);
}
