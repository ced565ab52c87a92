#include "client/file_worker.h"

#include "base/alloc.h"
#include "base/fd.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define PEEK_BYTES (256 * KIB)
#define STACK_BYTES (256 * KIB)

enum task_kind { TASK_WRITE, TASK_TRUNCATE, TASK_PEEK, TASK_QUIT };

struct task {
    enum task_kind kind;
    struct buf bytes;
    off_t offset;
    int error;
};

struct file_worker {
    int fd;
    pthread_t thread;
    sem_t begun;      /* posted by the loop for each task */
    int done;         /* an eventfd, written by the thread after each task */
    struct task task; /* only the thread touches it while `busy` */
    bool busy;
    struct buf backlog;
    int error;
};

/* The thread. It allocates nothing, so it cannot run out of memory. */

static bool peek(int fd, struct task *task)
{
    ssize_t len = pread(fd, task->bytes.data, PEEK_BYTES, task->offset);

    buf_truncate(&task->bytes, (size_t)MAX(len, 0));
    return len >= 0;
}

static bool perform(int fd, struct task *task)
{
    if (task->kind == TASK_PEEK)
        return peek(fd, task);
    if (task->kind == TASK_TRUNCATE)
        return ftruncate(fd, 0) == 0;
    return fd_write_all(fd, task->bytes.data, task->bytes.len);
}

static void *thread_main(void *context)
{
    struct file_worker *worker = context;

    for (;;) {
        if (sem_wait(&worker->begun) < 0)
            continue;
        if (worker->task.kind == TASK_QUIT)
            return NULL;
        worker->task.error = perform(worker->fd, &worker->task) ? 0 : errno;
        eventfd_write(worker->done, 1);
    }
}

/* The loop's side. */

/* The thread blocks every signal, so that they all go on reaching the loop. */
static bool create_thread(struct file_worker *worker)
{
    pthread_attr_t attributes;
    sigset_t all, before;

    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = pthread_create(&worker->thread, &attributes, thread_main, worker);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    errno = cause;
    return cause == 0;
}

struct file_worker *file_worker_start(int fd)
{
    struct file_worker *worker = xcalloc(1, sizeof(*worker));

    worker->fd = fd;
    worker->done = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (worker->done >= 0 && sem_init(&worker->begun, 0, 0) == 0 && create_thread(worker))
        return worker;
    fd_close(&worker->done);
    free_pointer(&worker);
    return NULL;
}

static void begin(struct file_worker *worker, enum task_kind kind)
{
    worker->task.kind = kind;
    worker->busy = true;
    sem_post(&worker->begun);
}

static void write_backlog(struct file_worker *worker)
{
    if (worker->error)
        buf_free(&worker->backlog);
    if (worker->busy || worker->backlog.len == 0)
        return;
    struct buf written = worker->task.bytes;

    worker->task.bytes = worker->backlog;
    worker->backlog = written;
    buf_truncate(&worker->backlog, 0);
    begin(worker, TASK_WRITE);
}

void file_worker_write(struct file_worker *worker, struct span bytes)
{
    buf_add(&worker->backlog, bytes.data, bytes.len);
    write_backlog(worker);
}

void file_worker_truncate(struct file_worker *worker)
{
    begin(worker, TASK_TRUNCATE);
}

void file_worker_peek(struct file_worker *worker, off_t offset)
{
    buf_truncate(&worker->task.bytes, 0);
    buf_reserve(&worker->task.bytes, PEEK_BYTES);
    worker->task.offset = offset;
    begin(worker, TASK_PEEK);
}

struct span file_worker_peeked(const struct file_worker *worker)
{
    return buf_span(&worker->task.bytes);
}

void file_worker_watch(const struct file_worker *worker, struct loop *loop)
{
    if (file_worker_is_busy(worker))
        loop_watch(loop, worker->done, POLLIN);
}

void file_worker_step(struct file_worker *worker, const struct loop *loop)
{
    eventfd_t count;

    if (!file_worker_is_busy(worker) || !loop_ready(loop, worker->done, POLLIN) ||
        eventfd_read(worker->done, &count) < 0)
        return;
    worker->busy = false;
    if (!worker->error)
        worker->error = worker->task.error;
    write_backlog(worker);
}

bool file_worker_is_busy(const struct file_worker *worker)
{
    return worker && worker->busy;
}

size_t file_worker_backlog(const struct file_worker *worker)
{
    return worker ? worker->backlog.len : 0;
}

int file_worker_error(const struct file_worker *worker)
{
    return worker ? worker->error : 0;
}

void file_worker_end(struct file_worker **worker)
{
    struct file_worker *ending = *worker;

    *worker = NULL;
    if (!ending || ending->busy)
        return;
    begin(ending, TASK_QUIT);
    pthread_join(ending->thread, NULL);
    sem_destroy(&ending->begun);
    fd_close(&ending->done);
    buf_free(&ending->task.bytes);
    buf_free(&ending->backlog);
    free(ending);
}
