#include "host/sandbox.h"

#include "policy/hosts.h"
#include "wire/proxy.h"

#include <string.h>

/* So that a talkative proxy cannot keep the loop from its deadlines. */
#define READS_AT_ONCE 8

static void lose(struct sandbox *sandbox, const char *why)
{
    sandbox->lost = true;
    sandbox_kill(sandbox);
    for (struct job *job = sandbox->jobs; job; job = job->next)
        job_lose(job, why);
}

static void keep_protected(struct sandbox *sandbox)
{
    struct error err;

    if (!mender_mend(&sandbox->mender, &err))
        lose(sandbox, err.text);
}

void sandbox_run(struct sandbox *sandbox, struct job *job, struct job_request *request, int input)
{
    struct error err;

    *job = (struct job){.id = ++sandbox->last_id,
                        .init = &sandbox->init,
                        .keeps_leftovers = sandbox->plan.setup.shared,
                        .next = sandbox->jobs};
    job->outcome.enforcer = sandbox->enforcer;
    job->outcome.degraded = sandbox->degraded;
    sandbox->jobs = job;
    if (job->keeps_leftovers)
        keep_protected(sandbox);
    if (!job_start(job, request, input, &err))
        job_lose(job, err.text);
    watchdog_notice(&sandbox->watchdog);
}

void sandbox_forget(struct sandbox *sandbox, const struct job *job)
{
    struct job **link = &sandbox->jobs;

    while (*link && *link != job)
        link = &(*link)->next;
    if (*link)
        *link = job->next;
}

void sandbox_watch(struct sandbox *sandbox, struct loop *loop)
{
    channel_watch(&sandbox->init, loop, true);
    channel_watch(&sandbox->network.channel, loop, true);
    watchdog_watch(&sandbox->watchdog, loop);
    mender_watch(&sandbox->mender, loop);
    for (const struct job *job = sandbox->jobs; job; job = job->next)
        job_watch(job, loop);
}

static bool hear_init(struct sandbox *sandbox, struct frame *frame)
{
    struct guest_message message;
    bool ok = guest_decode(frame, &message) &&
              (message.type == GUEST_STARTED || message.type == GUEST_REPORT);

    for (struct job *job = sandbox->jobs; ok && job; job = job->next) {
        if (job->id != message.job)
            continue;
        bool had_ended = job->report.ended_at;

        job_hear(job, &message, frame);
        if (job->report.ended_at && job->state != JOB_DONE &&
            (!had_ended || job->terms.cpu_time != UNLIMITED) && job->pid)
            watchdog_last_look(&sandbox->watchdog, sandbox->jobs, job);
    }
    frame_close_fds(frame);
    guest_message_free(&message);
    return ok;
}

/* Jobs share the proxy, so a refusal counts for all that are running. */
static void note_denial(const struct sandbox *sandbox, struct span text)
{
    char name[HOST_TEXT_SIZE];
    struct host host;

    if (!host_parse(text, &host))
        return;
    host_format(&host, name);
    for (struct job *job = sandbox->jobs; job; job = job->next) {
        struct strings *denied = &job->outcome.denied_hosts;

        if (job->state != JOB_DONE && denied->count < DENIED_HOSTS_KEPT &&
            !strings_has(denied, name))
            strings_add(denied, name);
    }
}

static void hear_proxy(struct sandbox *sandbox)
{
    struct frame frame;

    while (channel_next(&sandbox->network.channel, &frame)) {
        if (frame.type == PROXY_DENIED)
            note_denial(sandbox, frame.body);
        else
            strings_adopt(&sandbox->answers, xstrndup(frame.body.data, frame.body.len));
        frame_close_fds(&frame);
    }
}

static void lose_init(struct sandbox *sandbox)
{
    struct error why;

    if (sandbox->init.cause)
        error_set(&why, "lost the connection to the sandbox: %s", strerror(sandbox->init.cause));
    else
        error_set(&why, "the sandbox was killed from outside before the command ended");
    if (sandbox->jobs && !sandbox->jobs->report.empty)
        watchdog_last_look(&sandbox->watchdog, sandbox->jobs, sandbox->jobs);
    lose(sandbox, why.text);
}

void sandbox_step(struct sandbox *sandbox, const struct loop *loop)
{
    struct frame frame;
    bool sane = true;

    channel_step(&sandbox->init, loop);
    while (sane && channel_next(&sandbox->init, &frame))
        sane = hear_init(sandbox, &frame);
    /* A refusal is sent before the command sees it, so it is here by the time the command ends. */
    channel_step(&sandbox->network.channel, loop);
    hear_proxy(sandbox);
    for (int i = 0; i < READS_AT_ONCE && loop_ready(loop, sandbox->init.fd, POLLIN) &&
                    channel_read(&sandbox->network.channel);
         i++)
        hear_proxy(sandbox);
    if (!sandbox->lost && (!sane || sandbox->init.ended))
        lose_init(sandbox);
    if (mender_is_due(&sandbox->mender, loop))
        keep_protected(sandbox);
    watchdog_step(&sandbox->watchdog, sandbox->jobs, loop);
    for (struct job *job = sandbox->jobs; job; job = job->next)
        job_step(job, loop);
}

bool sandbox_kill(struct sandbox *sandbox)
{
    mender_free(&sandbox->mender);
    bool gone = bwrap_end(&sandbox->bwrap);

    channel_close(&sandbox->init);
    network_end(&sandbox->network);
    return gone;
}

bool sandbox_end(struct sandbox *sandbox, struct error *err)
{
    undo_remove(&sandbox->undo);
    bool ok =
        sandbox_kill(sandbox) ||
        fail(err,
             "a process of the sandbox is stuck in the kernel, and will end when it is released");

    fd_close(&sandbox->bwrap.complaints);
    watchdog_free(&sandbox->watchdog);
    cgroups_remove(&sandbox->cgroups);
    if (!tempdir_remove(&sandbox->temp) && ok)
        ok = fail_errno(err, "cannot remove %s, which a later run will try again",
                        sandbox->temp.path);
    tempdir_free(&sandbox->temp);
    plan_free(&sandbox->plan);
    strings_free(&sandbox->answers);
    return ok;
}
