#include "supervisor/sandbox.h"

#include "policy/endpoint.h"
#include "proto/proxy.h"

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

    if (!remount_all(&sandbox->remount, &err))
        lose(sandbox, err.text);
}

void sandbox_run(struct sandbox *sandbox, struct job *job, struct job_request *request, int input)
{
    struct error err;

    *job = (struct job){.id = ++sandbox->last_id,
                        .init = &sandbox->init,
                        .keeps_leftovers = sandbox->plan.setup.shared,
                        .next = sandbox->jobs};
    job->result.enforcer = sandbox->enforcer;
    job->result.degraded = sandbox->degraded;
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
    channel_watch(&sandbox->proxy.channel, loop, true);
    watchdog_watch(&sandbox->watchdog, loop);
    remount_watch(&sandbox->remount, loop);
    for (const struct job *job = sandbox->jobs; job; job = job->next)
        job_watch(job, loop);
}

static bool hear_init(struct sandbox *sandbox, struct frame *frame)
{
    struct init_message message;
    bool ok = init_decode(frame, &message) &&
              (message.type == INIT_STARTED || message.type == INIT_REAPED);

    for (struct job *job = sandbox->jobs; ok && job; job = job->next) {
        if (job->id != message.job)
            continue;
        bool had_ended = job->reaped.ended_at;

        job_hear(job, &message, frame);
        if (job->reaped.ended_at && job->state != JOB_DONE &&
            (!had_ended || job->options.cpu_time != UNLIMITED) && job->pid)
            watchdog_last_look(&sandbox->watchdog, sandbox->jobs, job);
    }
    fd_list_close(&frame->fds);
    init_message_free(&message);
    return ok;
}

/* Jobs share the proxy, so a refusal counts for all that are running. */
static void note_denial(const struct sandbox *sandbox, struct span text)
{
    char name[ENDPOINT_TEXT_SIZE];
    struct endpoint host;

    if (!endpoint_parse(text, &host))
        return;
    endpoint_format(&host, name);
    for (struct job *job = sandbox->jobs; job; job = job->next) {
        struct strings *denied = &job->result.denied_hosts;

        if (job->state != JOB_DONE && denied->count < DENIED_HOSTS_KEPT &&
            !strings_has(denied, name))
            strings_add(denied, name);
    }
}

static void hear_proxy(struct sandbox *sandbox)
{
    struct frame frame;

    while (channel_next(&sandbox->proxy.channel, &frame)) {
        if (frame.type == PROXY_DENIED)
            note_denial(sandbox, frame.body);
        else
            strings_adopt(&sandbox->answers, xstrndup(frame.body.data, frame.body.len));
        fd_list_close(&frame.fds);
    }
}

static void lose_init(struct sandbox *sandbox)
{
    struct error why;

    if (sandbox->init.cause)
        error_set(&why, "lost the connection to the sandbox: %s", strerror(sandbox->init.cause));
    else
        error_set(&why, "the sandbox was killed from outside before the command ended");
    if (sandbox->jobs && !sandbox->jobs->reaped.all)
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
    channel_step(&sandbox->proxy.channel, loop);
    hear_proxy(sandbox);
    for (int i = 0; i < READS_AT_ONCE && loop_ready(loop, sandbox->init.fd, POLLIN) &&
                    channel_read(&sandbox->proxy.channel);
         i++)
        hear_proxy(sandbox);
    if (!sandbox->lost && (!sane || sandbox->init.ended))
        lose_init(sandbox);
    if (remount_is_due(&sandbox->remount, loop))
        keep_protected(sandbox);
    watchdog_step(&sandbox->watchdog, sandbox->jobs, loop);
    for (struct job *job = sandbox->jobs; job; job = job->next)
        job_step(job, loop);
}

bool sandbox_kill(struct sandbox *sandbox)
{
    remount_free(&sandbox->remount);
    bool gone = bwrap_end(&sandbox->bwrap);

    channel_close(&sandbox->init);
    proxy_child_end(&sandbox->proxy);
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
