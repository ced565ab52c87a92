#include "supervisor/watcher_child.h"

#include "base/process.h"
#include "proto/watcher.h"
#include "supervisor/refusals.h"

#include <sys/socket.h>
#include <sys/wait.h>

#define END_WITHIN_MS 5000
/* So that a flood of attempts cannot keep the loop from its deadlines. */
#define READS_AT_ONCE 8

static bool start(struct watcher_child *watcher)
{
    AUTO_FD int far = -1;

    /* One that has died may not be reaped yet, and is then left for the end. */
    if (watcher->pid > 0 && waitpid(watcher->pid, NULL, WNOHANG) <= 0) {
        errno = EAGAIN;
        return false;
    }
    watcher->pid = 0;
    if (!channel_pair(&watcher->channel, &far))
        return false;
    watcher->task.supervisor = far;
    watcher->pid = process_fork(watcher_main, &watcher->task);
    return watcher->pid > 0;
}

int watcher_child_add(struct watcher_child *watcher, uint64_t job, struct error *err)
{
    struct fd_list fds = {0};
    int ends[2];

    if ((watcher->channel.fd < 0 && !start(watcher)) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
        process_fail(err, "the watcher of --explain");
        return -1;
    }
    fd_list_add(&fds, ends[0]);
    watcher_send(&watcher->channel, &(struct watcher_message){.type = WATCHER_WATCH, .job = job},
                 &fds);
    return ends[1];
}

static void take_messages(struct watcher_child *watcher, const struct loop *loop,
                          struct proxy_child *proxy, struct job *jobs)
{
    for (struct frame frame; channel_next(&watcher->channel, &frame); fd_list_close(&frame.fds)) {
        AUTO(watcher_message_free) struct watcher_message message = {0};
        struct job *job = watcher_decode(&frame, &message) ? job_find(jobs, message.job) : NULL;

        if (!job)
            continue;
        if (message.type == WATCHER_BLOCKED) {
            blocked_add(&job->result.blocked, &message.block);
        } else if (message.type == WATCHER_DIALLED) {
            /* The proxy has told of a stand-in before the job could learn it. */
            proxy_child_step(proxy, loop, true, jobs);
            refusal_note_dialled(&job->result, &message.block, watcher->task.policy,
                                 &proxy->stand_ins);
        } else if (message.type == WATCHER_MADE) {
            blocked_withdraw(&job->result.blocked, message.text);
        } else if (message.type == WATCHER_MISSED) {
            job->result.blocked.truncated = true;
        } else if (message.type == WATCHER_FAILED) {
            job_fail(job, message.text);
        }
    }
}

void watcher_child_step(struct watcher_child *watcher, const struct loop *loop, bool catch_up,
                        struct proxy_child *proxy, struct job *jobs)
{
    if (watcher->channel.fd < 0)
        return;
    channel_step(&watcher->channel, loop);
    take_messages(watcher, loop, proxy, jobs);
    for (int i = 0; catch_up && i < READS_AT_ONCE && channel_read(&watcher->channel); i++)
        take_messages(watcher, loop, proxy, jobs);
    if (!watcher->channel.ended)
        return;
    channel_close(&watcher->channel);
    FOR_EACH_JOB (job, jobs)
        if (job->result.blocked.watched)
            job_fail(job, "--explain: the watcher has died, and the command cannot open a file "
                          "without it; run it again");
}

void watcher_child_end(struct watcher_child *watcher)
{
    if (watcher->pid > 0)
        process_end(watcher->pid, END_WITHIN_MS);
    watcher->pid = 0;
    channel_close(&watcher->channel);
}
