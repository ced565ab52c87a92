#include "supervisor/launch/mounter_child.h"

#include "base/process.h"

/* Silence is counted in checks and not in time, so that a suspended machine is no hang. */
#define CHECK_EVERY_MS 1000
#define MOST_SILENT_CHECKS 10
#define END_WITHIN_MS 5000

bool mounter_child_start(struct mounter_child *mounter, struct mounter_task *task,
                         struct error *err)
{
    AUTO_FD int far = -1;

    *mounter = (struct mounter_child){.channel.fd = -1, .state = MOUNTER_ALIVE};
    if (!channel_pair(&mounter->channel, &far))
        return fail_errno(err, "cannot start the mounter");
    task->supervisor = far;
    int pid = process_fork(mounter_main, task);

    if (pid < 0)
        return process_fail(err, "the mounter");
    mounter->pid = pid;
    return true;
}

static bool take_messages(struct mounter_child *mounter)
{
    for (struct frame frame; channel_next(&mounter->channel, &frame);) {
        mounter->state = frame.type;
        mounter->silent_checks = 0;
        error_set(&mounter->why, "%.*s", (int)frame.body.len, frame.body.data);
    }
    if (mounter->channel.ended && mounter->state == MOUNTER_ALIVE) {
        mounter->state = MOUNTER_UNABLE;
        error_set(&mounter->why, "the sandbox was ended, since the process that keeps its files "
                                 "protected was killed");
    }
    return mounter->state == MOUNTER_ALIVE || mounter->state == MOUNTER_DONE;
}

bool mounter_child_is_well(struct mounter_child *mounter)
{
    while (mounter->pid && channel_read(&mounter->channel))
        take_messages(mounter);
    return !mounter->pid || take_messages(mounter);
}

void mounter_child_watch(struct mounter_child *mounter, struct loop *loop)
{
    channel_watch(&mounter->channel, loop, true);
    if (!mounter->channel.ended)
        loop_wake_at(loop, mounter->check_at);
}

bool mounter_child_step(struct mounter_child *mounter, const struct loop *loop)
{
    if (!mounter->pid)
        return true;
    channel_step(&mounter->channel, loop);
    if (loop->now >= mounter->check_at) {
        mounter->check_at = clock_after(loop->now, CHECK_EVERY_MS);
        mounter->silent_checks++;
    }
    if (!take_messages(mounter))
        return false;
    if (mounter->state == MOUNTER_ALIVE && mounter->silent_checks > MOST_SILENT_CHECKS)
        return fail(&mounter->why, "the sandbox was ended, since a hidden or read-only path could "
                                   "not be checked for 10s; look for a hung file system");
    return true;
}

void mounter_child_end(struct mounter_child *mounter)
{
    if (mounter->pid > 0)
        process_end(mounter->pid, END_WITHIN_MS);
    mounter->pid = 0;
    channel_close(&mounter->channel);
}
