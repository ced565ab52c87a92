#include "client/writer.h"

#include "base/fd.h"
#include "client/timed_io.h"
#include "output/format.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_HURRIED_US 1000000

static int fd_of(size_t stream)
{
    return stream == STREAM_OUT ? STDOUT_FILENO : STDERR_FILENO;
}

static bool is_writable(int fd)
{
    return (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

void writer_init(struct writer *writer, bool unfiltered)
{
    const char *no_colour = getenv("NO_COLOR");
    struct stat files[STREAMS] = {0};

    *writer = (struct writer){.unfiltered = unfiltered, .interrupt = -1};
    for (size_t i = 0; i < STREAMS; i++) {
        bool known = fstat(fd_of(i), &files[i]) == 0;

        writer->filters[i].colours = !no_colour || !*no_colour;
        writer->ends[i].is_terminal = isatty(fd_of(i));
        writer->ends[i].is_file = known && (S_ISREG(files[i].st_mode) || S_ISBLK(files[i].st_mode));
    }
    writer->same_file = files[0].st_ino && file_is_same(&files[0], &files[1]) &&
                        is_writable(STDOUT_FILENO) && is_writable(STDERR_FILENO);
}

bool writer_start_workers(struct writer *writer, struct error *err)
{
    for (size_t i = 0; i < (writer->same_file ? 1 : STREAMS); i++) {
        struct writer_end *end = &writer->ends[i];

        if (!end->is_file)
            continue;
        end->worker = file_worker_start(fd_of(i));
        if (!end->worker)
            return fail_errno(err, "cannot start a thread to write the output");
    }
    return true;
}

struct writer_end *writer_end(struct writer *writer, enum stream stream)
{
    return &writer->ends[writer->same_file ? STREAM_OUT : stream];
}

/* Returns how many bytes were written, or after an error all, since they are dropped. */
static size_t write_once(struct writer_end *end, int fd, struct span bytes)
{
    ssize_t len =
        end->is_file ? write(fd, bytes.data, bytes.len) : timed_write(fd, bytes.data, bytes.len);

    if (len < 0 && !fd_should_retry())
        end->error = errno;
    return end->error ? bytes.len : (size_t)MAX(len, 0);
}

static void write_pending(struct writer_end *end, int fd)
{
    end->sent += write_once(
        end, fd, (struct span){end->pending.data + end->sent, end->pending.len - end->sent});
    if (end->sent == end->pending.len) {
        buf_truncate(&end->pending, 0);
        end->sent = 0;
    }
}

void writer_write(struct writer *writer, enum stream stream, struct span bytes)
{
    struct writer_end *end = writer_end(writer, stream);

    if (bytes.len == 0 || end->error)
        return;
    end->mid_line = bytes.data[bytes.len - 1] != '\n';
    if (end->worker) {
        file_worker_write(end->worker, bytes);
        return;
    }
    size_t done =
        end->pending.len == 0 ? write_once(end, fd_of((size_t)(end - writer->ends)), bytes) : 0;

    buf_add(&end->pending, bytes.data + done, bytes.len - done);
}

void writer_output(struct writer *writer, enum stream stream, struct span bytes)
{
    if (writer_end(writer, stream)->is_terminal && !writer->unfiltered) {
        buf_truncate(&writer->filtered, 0);
        term_filter_add(&writer->filters[stream], bytes, &writer->filtered);
        bytes = buf_span(&writer->filtered);
    }
    writer_write(writer, stream, bytes);
}

void writer_end_output(struct writer *writer)
{
    for (enum stream stream = STREAM_OUT; stream < STREAMS; stream++) {
        struct writer_end *end = writer_end(writer, stream);
        bool mid_line = end->mid_line;

        buf_truncate(&writer->filtered, 0);
        term_filter_finish(&writer->filters[stream], &writer->filtered);
        writer_write(writer, stream, buf_span(&writer->filtered));
        end->mid_line = mid_line;
    }
}

void writer_note(struct writer *writer, const char *format, ...)
{
    AUTO_BUF struct buf line = {0};
    char message[4096];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    writer_end_output(writer);
    if (writer_end(writer, STREAM_ERR)->mid_line)
        buf_putc(&line, '\n');
    format_note(message, &line);
    writer_write(writer, STREAM_ERR, buf_span(&line));
}

size_t writer_backlog(const struct writer *writer)
{
    size_t len = 0;

    for (size_t i = 0; i < STREAMS; i++)
        len += writer->ends[i].pending.len + file_worker_backlog(writer->ends[i].worker);
    return len;
}

static bool is_flushed(const struct writer *writer)
{
    return writer_backlog(writer) == 0 && !file_worker_is_busy(writer->ends[STREAM_OUT].worker) &&
           !file_worker_is_busy(writer->ends[STREAM_ERR].worker);
}

void writer_watch(const struct writer *writer, struct loop *loop)
{
    for (size_t i = 0; i < STREAMS; i++) {
        file_worker_watch(writer->ends[i].worker, loop);
        if (writer->ends[i].pending.len > 0)
            loop_watch(loop, fd_of(i), POLLOUT);
    }
}

void writer_step(struct writer *writer, const struct loop *loop)
{
    for (size_t i = 0; i < STREAMS; i++) {
        struct writer_end *end = &writer->ends[i];

        file_worker_step(end->worker, loop);
        if (end->worker)
            end->error = file_worker_error(end->worker);
        if (end->pending.len > 0 && loop_ready(loop, fd_of(i), POLLOUT))
            write_pending(end, fd_of(i));
    }
}

void writer_flush(struct writer *writer)
{
    AUTO_LOOP struct loop loop = loop_new();

    while (!is_flushed(writer) && writer->hurried_us < MOST_HURRIED_US) {
        uint64_t before = loop.now;

        if (writer->hurried)
            loop_wake_at(&loop, before + MOST_HURRIED_US - writer->hurried_us);
        else
            loop_watch(&loop, writer->interrupt, POLLIN);
        writer_watch(writer, &loop);
        loop_wait(&loop);
        writer_step(writer, &loop);
        if (writer->hurried)
            writer->hurried_us += loop.now - before;
        writer->hurried |= loop_ready(&loop, writer->interrupt, POLLIN);
    }
}

void writer_free(struct writer *writer)
{
    for (size_t i = 0; i < STREAMS; i++) {
        file_worker_end(&writer->ends[i].worker);
        buf_free(&writer->ends[i].pending);
    }
    buf_free(&writer->filtered);
}
