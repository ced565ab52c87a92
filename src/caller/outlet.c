#include "caller/outlet.h"

#include "sys/brief.h"
#include "sys/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define FULL_BYTES (64 * KIB)
#define HURRIED_MS 1000

static int fd_of(size_t stream)
{
    return stream == STREAM_OUT ? STDOUT_FILENO : STDERR_FILENO;
}

static bool is_writable(int fd)
{
    return (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

void outlet_init(struct outlet *outlet)
{
    struct stat files[STREAMS] = {0};

    *outlet = (struct outlet){0};
    for (size_t i = 0; i < STREAMS; i++) {
        bool known = fstat(fd_of(i), &files[i]) == 0;

        outlet->ends[i].is_terminal = isatty(fd_of(i));
        outlet->ends[i].may_block = !known || outlet->ends[i].is_terminal ||
                                    S_ISFIFO(files[i].st_mode) || S_ISSOCK(files[i].st_mode);
    }
    outlet->same_file = files[0].st_ino && file_is_same(&files[0], &files[1]) &&
                        is_writable(STDOUT_FILENO) && is_writable(STDERR_FILENO);
}

struct outlet_end *outlet_end(struct outlet *outlet, enum stream stream)
{
    return &outlet->ends[outlet->same_file ? STREAM_OUT : stream];
}

/* Returns how many bytes are dealt with. */
static size_t write_once(struct outlet_end *end, int fd, struct span bytes)
{
    ssize_t len =
        end->may_block ? brief_write(fd, bytes.data, bytes.len) : write(fd, bytes.data, bytes.len);

    if (len < 0 && !fd_should_retry())
        end->error = errno;
    return end->error ? bytes.len : (size_t)MAX(len, 0);
}

void outlet_write(struct outlet *outlet, enum stream stream, struct span bytes)
{
    struct outlet_end *end = outlet_end(outlet, stream);

    if (bytes.len == 0 || end->error)
        return;
    size_t done =
        end->pending.len == 0 ? write_once(end, fd_of((size_t)(end - outlet->ends)), bytes) : 0;

    buf_add(&end->pending, bytes.data + done, bytes.len - done);
    end->mid_line = bytes.data[bytes.len - 1] != '\n';
}

bool outlet_is_full(const struct outlet *outlet)
{
    return outlet->ends[STREAM_OUT].pending.len + outlet->ends[STREAM_ERR].pending.len >=
           FULL_BYTES;
}

void outlet_watch(const struct outlet *outlet, struct loop *loop)
{
    for (size_t i = 0; i < STREAMS; i++)
        if (outlet->ends[i].pending.len > 0)
            loop_watch(loop, fd_of(i), POLLOUT);
}

void outlet_step(struct outlet *outlet, const struct loop *loop)
{
    for (size_t i = 0; i < STREAMS; i++) {
        struct outlet_end *end = &outlet->ends[i];

        if (end->pending.len == 0 || !loop_ready(loop, fd_of(i), POLLOUT))
            continue;
        end->sent +=
            write_once(end, fd_of(i),
                       (struct span){end->pending.data + end->sent, end->pending.len - end->sent});
        if (end->sent == end->pending.len) {
            buf_truncate(&end->pending, 0);
            end->sent = 0;
        }
    }
}

void outlet_flush(struct outlet *outlet, int interrupt, bool hurried)
{
    uint64_t deadline = NEVER;
    struct loop loop;

    loop_init(&loop);
    while (outlet->ends[STREAM_OUT].pending.len + outlet->ends[STREAM_ERR].pending.len > 0 &&
           loop.now < deadline) {
        if (deadline == NEVER && (hurried || loop_ready(&loop, interrupt, POLLIN)))
            deadline = clock_after(loop.now, HURRIED_MS);
        loop_watch(&loop, deadline == NEVER ? interrupt : -1, POLLIN);
        loop_wake_at(&loop, deadline);
        outlet_watch(outlet, &loop);
        loop_wait(&loop);
        outlet_step(outlet, &loop);
    }
    loop_free(&loop);
}

void outlet_free(struct outlet *outlet)
{
    for (size_t i = 0; i < STREAMS; i++)
        buf_free(&outlet->ends[i].pending);
}
