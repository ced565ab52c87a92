#include "supervisor/limits/weigher_child.h"

#include "base/process.h"
#include "proto/weigher.h"

#define END_WITHIN_MS 5000

bool weigher_child_start(struct weigher_child *weigher, struct weigher_task *task,
                         struct error *err)
{
    AUTO_FD int far = -1;

    if (!channel_pair(&weigher->channel, &far))
        return fail_errno(err, "--disk: cannot start the weigher");
    task->supervisor = far;
    weigher->cap = task->cap;
    weigher->pid = process_fork(weigher_main, task);
    return weigher->pid > 0 || process_fail(err, "the weigher of --disk");
}

void weigher_child_watch(struct weigher_child *weigher, struct job *jobs, struct loop *loop)
{
    FOR_EACH_JOB (job, jobs) {
        if (job->state == JOB_WEIGHING && job->weight == WEIGHT_WANTED) {
            job->weight = WEIGHT_ASKED_FOR;
            channel_send(&weigher->channel, WEIGHER_WEIGH,
                         (struct span){(const char *)&job->id, sizeof(job->id)}, NULL);
        }
    }
    channel_watch(&weigher->channel, loop, true);
}

static void take_answer(struct span id, struct job *jobs)
{
    FOR_EACH_JOB (job, jobs)
        if (id.len == sizeof(job->id) && memcmp(id.data, &job->id, id.len) == 0)
            job->weight = WEIGHT_KNOWN;
}

void weigher_child_step(struct weigher_child *weigher, struct job *jobs, const struct loop *loop)
{
    if (!weigher->pid)
        return;
    channel_step(&weigher->channel, loop);
    for (struct frame frame; channel_next(&weigher->channel, &frame);) {
        if (frame.type == WEIGHER_WITHIN) {
            take_answer(frame.body, jobs);
            continue;
        }
        weigher->is_over = true;
        FOR_EACH_JOB (job, jobs)
            job_kill(job, STATUS_DISK, weigher->cap);
    }
    if (!weigher->channel.ended || weigher->is_over)
        return;
    weigher->is_over = true;
    FOR_EACH_JOB (job, jobs)
        job_fail(job,
                 "--disk: the process that measures the files has died; run the command again");
}

void weigher_child_end(struct weigher_child *weigher)
{
    if (weigher->pid > 0)
        process_end(weigher->pid, END_WITHIN_MS);
    weigher->pid = 0;
    channel_close(&weigher->channel);
}
