#include "client/stdin_relay.h"

#include "base/fd.h"
#include "base/signals.h"
#include "client/timed_io.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define CHUNK (64 * KIB)
/* SIGIO says when the command reads. We also check this often, in case a signal is lost. */
#define CHECK_EVERY_MS 100
#define DEV_NULL makedev(1, 3)

void stdin_relay_init(struct stdin_relay *relay)
{
    *relay = (struct stdin_relay){.pipe = -1, .reads = -1, .dev_null = -1};
}

static bool has_nothing(const struct stat *input, bool pass_terminal)
{
    return S_ISDIR(input->st_mode) || (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_WRONLY ||
           (S_ISCHR(input->st_mode) &&
            (input->st_rdev == DEV_NULL || (!pass_terminal && isatty(STDIN_FILENO))));
}

bool stdin_relay_open(struct stdin_relay *relay, bool pass_terminal, int *far, struct error *err)
{
    struct stat input;
    int ends[2];

    *far = -1;
    if (fstat(STDIN_FILENO, &input) < 0)
        return fail_errno(err, "cannot examine standard input");
    if (has_nothing(&input, pass_terminal))
        return true;
    if (S_ISFIFO(input.st_mode))
        relay->source = STDIN_PIPE;
    else if (S_ISSOCK(input.st_mode))
        relay->source = STDIN_SOCKET;
    else if (!S_ISCHR(input.st_mode) && lseek(STDIN_FILENO, 0, SEEK_CUR) >= 0)
        relay->source = STDIN_FILE;
    else
        relay->source = STDIN_DEVICE;
    relay->dev_null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    signal(SIGIO, SIG_DFL);
    relay->reads = signals_open((const int[]){SIGIO, 0});
    if (relay->dev_null < 0 || relay->reads < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot make a pipe for standard input");
    AUTO_FD int read_end = ends[0];

    relay->pipe = ends[1];
    if (fcntl(relay->pipe, F_SETOWN, getpid()) < 0 ||
        fcntl(relay->pipe, F_SETFL, O_NONBLOCK | O_ASYNC) < 0)
        return fail_errno(err, "cannot make a pipe for standard input");
    if (relay->source == STDIN_FILE) {
        relay->worker = file_worker_start(STDIN_FILENO);
        if (!relay->worker)
            return fail_errno(err, "cannot start a thread to read standard input");
        relay->offset = lseek(STDIN_FILENO, 0, SEEK_CUR);
        file_worker_peek(relay->worker, relay->offset);
    }
    *far = fd_take(&read_end);
    return true;
}

/* Copies what the worker has read. Once that is used up, asks for more and fails with EINTR. */
static ssize_t copy_from_file(struct stdin_relay *relay)
{
    struct span peeked = file_worker_peeked(relay->worker);

    errno = file_worker_error(relay->worker);
    if (peeked.len == 0)
        return errno ? -1 : 0;
    if (relay->used < peeked.len)
        return write(relay->pipe, peeked.data + relay->used, peeked.len - relay->used);
    relay->offset += (off_t)relay->used;
    relay->used = 0;
    file_worker_peek(relay->worker, relay->offset);
    errno = EINTR;
    return -1;
}

/* Copies the next bytes into our pipe. Returns as read does. */
static ssize_t copy_next(struct stdin_relay *relay)
{
    char bytes[CHUNK];
    ssize_t len;

    if (relay->source == STDIN_PIPE)
        return tee(STDIN_FILENO, relay->pipe, MIB, SPLICE_F_NONBLOCK);
    if (relay->source == STDIN_FILE)
        return copy_from_file(relay);
    if (relay->source == STDIN_SOCKET)
        len = recv(STDIN_FILENO, bytes, sizeof(bytes), MSG_PEEK | MSG_DONTWAIT);
    else /* A device's bytes cannot be put back, so read only what surely fits in the pipe. */
        len = timed_read(STDIN_FILENO, bytes, PIPE_BUF);
    return len > 0 ? write(relay->pipe, bytes, (size_t)len) : len;
}

/* Consumes as much of the caller's input as the command has read of the copy. */
static void consume_read(struct stdin_relay *relay)
{
    size_t len = relay->copied;
    char bytes[CHUNK];

    if (len > 0)
        len -= MIN(len, pipe_waiting(relay->pipe));
    if (len == 0)
        return;
    if (relay->source == STDIN_PIPE) {
        pipe_discard(STDIN_FILENO, relay->dev_null, len);
        pipe_grow_if_flooded(STDIN_FILENO, relay->consumed, len);
    } else if (relay->source == STDIN_FILE) {
        relay->used += len;
    } else if (relay->source == STDIN_SOCKET) {
        recv(STDIN_FILENO, bytes, len, MSG_DONTWAIT);
    }
    pipe_grow_if_flooded(relay->pipe, relay->consumed, len);
    relay->copied -= len;
    relay->consumed += len;
}

void stdin_relay_watch(const struct stdin_relay *relay, struct loop *loop)
{
    if (relay->pipe < 0)
        return;
    if (file_worker_is_busy(relay->worker)) {
        file_worker_watch(relay->worker, loop);
    } else if (relay->copied > 0 || relay->blocked) {
        loop_watch(loop, relay->reads, POLLIN);
        loop_wake_at(loop, clock_after(loop->now, CHECK_EVERY_MS));
    } else if (relay->source == STDIN_FILE) {
        /* Even a poll would wait for a stalled FUSE server. */
        loop_wake_at(loop, 0);
    } else {
        loop_watch(loop, STDIN_FILENO, POLLIN);
    }
}

static bool may_have_more(const struct stdin_relay *relay, const struct loop *loop, bool had_copied)
{
    if (relay->source == STDIN_FILE)
        return !file_worker_is_busy(relay->worker);
    return loop_ready(loop, STDIN_FILENO, POLLIN) || relay->blocked ||
           (had_copied && relay->source != STDIN_DEVICE);
}

void stdin_relay_step(struct stdin_relay *relay, const struct loop *loop)
{
    bool had_copied = relay->copied > 0;

    if (relay->pipe < 0)
        return;
    /* Take the signal before checking the pipe, or a read between the two would go unnoticed. */
    if (loop_ready(loop, relay->reads, POLLIN))
        signals_next(relay->reads);
    consume_read(relay);
    file_worker_step(relay->worker, loop);
    if (relay->copied > 0 || !may_have_more(relay, loop, had_copied))
        return;
    ssize_t len = copy_next(relay);

    /* The command can fill its own input, through /dev/stdin. That must not make us spin. */
    relay->blocked = len < 0 && errno == EAGAIN && pipe_waiting(relay->pipe) > 0;
    relay->copied = (size_t)MAX(len, 0);
    if (len < 0 && !fd_should_retry() && errno != EPIPE)
        relay->error = errno;
    if (len == 0 || (len < 0 && !fd_should_retry()))
        fd_close(&relay->pipe);
}

void stdin_relay_close(struct stdin_relay *relay)
{
    if (relay->pipe >= 0)
        consume_read(relay);
    /* Not sooner, since a seek waits for any stalled read that shares the offset. */
    if (relay->source == STDIN_FILE && relay->consumed > 0)
        lseek(STDIN_FILENO, (off_t)relay->consumed, SEEK_CUR);
    file_worker_end(&relay->worker);
    fd_close(&relay->pipe);
    fd_close(&relay->reads);
    fd_close(&relay->dev_null);
}
