#include "watcher/watcher.h"

#include "base/alloc.h"
#include "base/process.h"
#include "proto/init.h"
#include "watcher/calls.h"
#include "watcher/network.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

/* A stall is counted in checks and not in time, so that a suspended machine is none. */
#define CHECK_EVERY_MS 250
#define STALLED_AFTER_CHECKS 4
/* With this many threads held up, the calls of a job that stalls again are no longer examined. */
#define MOST_STALLED 8
#define STACK_BYTES (512 * KIB)
/* Linux 6.6 can wake each side on the CPU that the other leaves, which is several times quicker. */
#define SET_FLAGS SECCOMP_IOW(4, uint64_t)
#define SYNC_WAKE_UP 1UL

struct worker {
    struct watcher *watcher;
    uint64_t job;
    int handover; /* on which the job sends its descriptors; -1 once it has */
    struct inquiry inquiry;
    bool is_blind;
    /* The watcher's lock guards the rest. */
    bool is_busy, is_replaced;
    unsigned checks; /* since it became busy */
    LIST_ENTRY(worker) link;
};

LIST_HEAD(workers, worker); /* cppcheck-suppress unusedStructMember ; the macros use it */

struct watcher {
    const struct watcher_task *task;
    pthread_mutex_t lock, telling;
    struct workers workers;
    unsigned stalled;
};

/* Waits until it is sent, so the supervisor hears of a refusal before the job does. */
static void tell(struct watcher *watcher, uint64_t job, struct watcher_message message)
{
    struct channel out;

    message.job = job;
    pthread_mutex_lock(&watcher->telling);
    channel_init(&out, watcher->task->supervisor);
    watcher_send(&out, &message, NULL);
    if (!channel_flush(&out, NEVER))
        _exit(EXIT_OWN_FAILURE);
    pthread_mutex_unlock(&watcher->telling);
}

static void tell_failure(struct watcher *watcher, uint64_t job, const char *what)
{
    struct error why;

    error_set(&why, "--explain: cannot %s (%m); run without --explain", what);
    tell(watcher, job, (struct watcher_message){.type = WATCHER_FAILED, .text = why.text});
}

static void tell_findings(struct worker *worker)
{
    for (size_t i = 0; i < worker->inquiry.found_count; i++)
        tell(worker->watcher, worker->job, worker->inquiry.found[i]);
    inquiry_forget(&worker->inquiry);
}

/* Returns false if another thread has taken over meanwhile. */
static bool set_busy(struct worker *worker, bool is_busy)
{
    pthread_mutex_lock(&worker->watcher->lock);
    bool is_replaced = worker->is_replaced;

    worker->is_busy = is_busy;
    worker->checks = 0;
    pthread_mutex_unlock(&worker->watcher->lock);
    return !is_replaced;
}

/* False if this thread is to end. */
static bool serve_call(struct worker *worker)
{
    struct inquiry *inquiry = &worker->inquiry;
    const struct watched_call *watched = watched_call_find(inquiry->call.data.nr);
    struct seccomp_notif_resp answer = {.id = inquiry->call.id};

    if (!watched) {
        answer.error = -calls_refuse(inquiry);
    } else if (!worker->is_blind) {
        set_busy(worker, true);
        calls_examine(inquiry, watched);
        if (!set_busy(worker, false))
            return false;
    }
    if (watched && !inquiry->is_answered)
        answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    /* If the caller has been killed, what was read may have been another process's. */
    if (inquiry->found_count > 0 &&
        ioctl(inquiry->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &answer.id) < 0)
        inquiry_forget(inquiry);
    tell_findings(worker);
    ioctl(inquiry->listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    return true;
}

/* Waits for the next call. False once the job has no process left. */
static bool next_call(struct worker *worker)
{
    struct inquiry *inquiry = &worker->inquiry;

    for (;;) {
        struct pollfd waits[1 + LOOKUPS_AT_ONCE] = {{.fd = inquiry->listener, .events = POLLIN}};
        size_t lookups = MIN(inquiry->next_lookup, LOOKUPS_AT_ONCE);

        for (size_t i = 0; i < lookups; i++)
            waits[1 + i] = (struct pollfd){.fd = inquiry->lookups[i], .events = POLLIN};
        poll(waits, 1 + lookups, -1);
        for (size_t i = 0; i < lookups; i++) {
            if (waits[1 + i].revents) {
                network_examine_lookup(inquiry, inquiry->lookups[i]);
                tell_findings(worker);
                fd_close(&inquiry->lookups[i]);
            }
        }
        if (waits[0].revents & (POLLHUP | POLLNVAL))
            return false;
        memset(&inquiry->call, 0, sizeof(inquiry->call));
        if (!(waits[0].revents & POLLIN))
            continue;
        if (ioctl(inquiry->listener, SECCOMP_IOCTL_NOTIF_RECV, &inquiry->call) == 0)
            return true;
        if (errno != ENOENT && errno != EINTR) {
            tell_failure(worker->watcher, worker->job, "receive the command's system calls");
            return false;
        }
    }
}

/* Returns with the job's first call, which is its exec, so the command runs only if this works. */
static bool take_job(struct worker *worker)
{
    struct inquiry *inquiry = &worker->inquiry;
    AUTO_FD int handover = fd_take(&worker->handover);
    AUTO_FD_LIST struct fd_list fds = {0};
    char byte;

    /* A job that could not start says why itself. */
    if (fd_receive(handover, &byte, 1, fds.items, &fds.count) != 1)
        return false;
    inquiry->listener = fd_list_take(&fds, WATCHED_FD_LISTENER);
    inquiry->root = fd_list_take(&fds, WATCHED_FD_ROOT);
    ioctl(inquiry->listener, SET_FLAGS, SYNC_WAKE_UP);
    if (!next_call(worker))
        return false;
    if (inquiry_read(inquiry, inquiry->call.data.args[0], &byte, 1) || errno == EFAULT ||
        errno == ESRCH)
        return serve_call(worker);
    tell_failure(worker->watcher, worker->job,
                 "read the command's paths, which the kernel or a sandbox around this one forbids");
    return false;
}

static void *work(void *context)
{
    AUTO_FREE struct worker *worker = context;
    struct watcher *watcher = worker->watcher;

    if (worker->handover < 0 || take_job(worker))
        while (next_call(worker) && serve_call(worker))
            ;
    pthread_mutex_lock(&watcher->lock);
    watcher->stalled -= worker->is_replaced;
    LIST_REMOVE(worker, link);
    pthread_mutex_unlock(&watcher->lock);
    inquiry_free(&worker->inquiry);
    return NULL;
}

/* The lock is held. Takes over the descriptors. */
static void start_worker(struct watcher *watcher, uint64_t job, int handover, int listener,
                         int root)
{
    struct worker *worker = xcalloc(1, sizeof(*worker));
    pthread_attr_t attributes;
    pthread_t thread;

    *worker =
        (struct worker){.watcher = watcher,
                        .job = job,
                        .handover = handover,
                        .inquiry = {.task = watcher->task, .listener = listener, .root = root},
                        .is_blind = handover < 0 && watcher->stalled >= MOST_STALLED};
    for (size_t i = 0; i < LOOKUPS_AT_ONCE; i++)
        worker->inquiry.lookups[i] = -1;
    LIST_INSERT_HEAD(&watcher->workers, worker, link);
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (pthread_create(&thread, &attributes, work, worker) != 0)
        out_of_memory();
    pthread_attr_destroy(&attributes);
}

/* The lock is held. Only a call that is to be continued can keep a worker busy. */
static void replace(struct watcher *watcher, struct worker *stalled)
{
    const struct inquiry *inquiry = &stalled->inquiry;
    const struct seccomp_notif_resp answer = {.id = inquiry->call.id,
                                              .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    int listener = fcntl(inquiry->listener, F_DUPFD_CLOEXEC, 0);

    if (listener < 0)
        _exit(EXIT_OWN_FAILURE);
    stalled->is_replaced = true;
    watcher->stalled++;
    tell(watcher, stalled->job, (struct watcher_message){.type = WATCHER_MISSED});
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    start_worker(watcher, stalled->job, -1, listener, fcntl(inquiry->root, F_DUPFD_CLOEXEC, 0));
}

static void serve(struct watcher *watcher)
{
    AUTO_LOOP struct loop loop = loop_new();
    uint64_t check_at = NEVER;
    struct channel orders;
    struct worker *worker;

    channel_init(&orders, watcher->task->supervisor);
    while (!orders.ended) {
        channel_watch(&orders, &loop, true);
        loop_wake_at(&loop, check_at);
        loop_wait(&loop);
        channel_step(&orders, &loop);

        pthread_mutex_lock(&watcher->lock);
        for (struct frame frame; channel_next(&orders, &frame); fd_list_close(&frame.fds)) {
            AUTO(watcher_message_free) struct watcher_message order = {0};

            if (watcher_decode(&frame, &order) && frame.fds.count == 1)
                start_worker(watcher, order.job, fd_list_take(&frame.fds, 0), -1, -1);
        }
        LIST_FOREACH (worker, &watcher->workers, link)
            if (loop.now >= check_at && worker->is_busy && ++worker->checks == STALLED_AFTER_CHECKS)
                replace(watcher, worker);
        if (check_at == NEVER || loop.now >= check_at)
            check_at =
                LIST_EMPTY(&watcher->workers) ? NEVER : clock_after(loop.now, CHECK_EVERY_MS);
        pthread_mutex_unlock(&watcher->lock);
    }
}

int watcher_main(void *context)
{
    struct watcher watcher = {
        .task = context, .lock = PTHREAD_MUTEX_INITIALIZER, .telling = PTHREAD_MUTEX_INITIALIZER};

    undo_forget_all();
    prctl(PR_SET_NAME, "sbxrun-watcher");
    fd_raise_limit();
    /* It must see the files as the command would. As their owner it may still read the job's. */
    if (setsid() >= 0 && fd_detach(&watcher.task->supervisor, 1) && capabilities_drop())
        serve(&watcher);
    /* Threads may still be using this frame. */
    _exit(0);
}
