#include "client/oneshot.h"

#include "client/console.h"
#include "client/request.h"
#include "supervisor/changes.h"
#include "supervisor/start.h"

#include <fcntl.h>
#include <stdlib.h>

#define READ_SIZE (120 * KIB)
#define READS_AT_ONCE 32

struct run {
    struct console console;
    struct sandbox sandbox;
    struct job job;
    int dev_null;
    char *buffer;
};

static void take_output(struct run *run, enum stream stream)
{
    struct presenter *presenter = &run->console.presenter;
    struct capture *capture = presenter_sole_capture(presenter, stream);
    /* If nothing is passed on, a poll before each read would only slow a flood's writer. */
    int reads = capture ? READS_AT_ONCE : 1;
    struct span bytes;

    do {
        if (capture)
            job_skip_needless(&run->job, stream, capture, run->dev_null);
        bytes = job_read(&run->job, stream, run->buffer, READ_SIZE);
        presenter_add(presenter, stream, bytes);
    } while (--reads > 0 && bytes.len > 0);
}

static void supervise(struct run *run)
{
    struct job *job = &run->job;
    struct order order;
    struct loop loop;

    loop = loop_new();
    while (job->state != JOB_DONE) {
        job->held = console_is_behind(&run->console);
        sandbox_watch(&run->sandbox, &loop);
        console_watch(&run->console, &loop);
        loop_wait(&loop);

        for (enum stream stream = STREAM_OUT; stream < STREAMS; stream++)
            if (job_has_output(job, stream, &loop))
                take_output(run, stream);
        sandbox_step(&run->sandbox, &loop);
        console_step(&run->console, &loop, job->memory);
        while (console_next_order(&run->console, &loop, &order)) {
            job_obey(job, &order);
            run->console.wake_at = job_deadline(job);
        }
    }
    loop_free(&loop);
}

/* Also after a failed start, so that an old result is never taken for this run's. */
static bool open_files(struct run *run, const struct policy *policy, const struct caller *caller,
                       struct error *err)
{
    struct strings writable = {0};

    if (!policy->result && !policy->save_output)
        return true;
    if (!rules_find_writable(policy, caller, &writable, err))
        strings_add(&writable, "/");
    bool ok = presenter_open(&run->console.presenter, caller, &writable, err);

    strings_free(&writable);
    return ok;
}

static bool run_job(struct run *run, const struct policy *policy, const struct caller *caller,
                    struct error *err)
{
    const struct plan *plan = &run->sandbox.plan;
    struct job_request request;
    int input;

    request_build(&request, policy, policy, caller, &plan->environment, plan->view.workdir);
    request.options.timeout = MIN(policy->timeout, policy->lifetime);
    run->buffer = xreallocarray(NULL, READ_SIZE, 1);
    run->dev_null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    bool ok = (run->dev_null >= 0 || fail_errno(err, "/dev/null")) &&
              console_connect(&run->console, &request, &input, err);

    if (ok) {
        sandbox_run(&run->sandbox, &run->job, &request, input);
        supervise(run);
    }
    command_free(&request.command);
    fd_close(&run->dev_null);
    free(run->buffer);
    return ok;
}

static void clean_up(struct run *run, bool ran)
{
    struct presenter *presenter = &run->console.presenter;
    const struct props *props = &run->sandbox.plan.props;
    struct error err;

    if (ran && props->overlays.count > 0 && presenter_shows_json(presenter))
        changes_find(run->sandbox.temp.path, &props->overlays, &props->lowers,
                     &run->job.result.changes);
    if (!sandbox_end(&run->sandbox, &err))
        strings_add(&presenter->troubles, err.text);
}

/* False if the command did not start. */
static bool run_sandbox(struct run *run, const struct policy *policy, struct caller *caller,
                        struct error *err)
{
    struct error unused;
    bool started = sandbox_start(&run->sandbox, policy, caller, run->console.cancels, err);
    bool ran = open_files(run, policy, caller, started ? err : &unused) && started &&
               !fd_wait(run->console.cancels, POLLIN, 0) && run_job(run, policy, caller, err);

    clean_up(run, ran);
    return ran;
}

int oneshot_run(const struct policy *policy, const char *digest, struct caller *caller)
{
    struct result failure = {.started_at = clock_date()};
    struct error err;
    struct run run;
    bool ran = console_open(&run.console, policy, &err) && run_sandbox(&run, policy, caller, &err);
    struct result *result = ran ? &run.job.result : &failure;

    if (!ran && !console_take_cancel(&run.console, &failure))
        result_fail(&failure, EXIT_OWN_FAILURE, err.text);
    result->digest = xstrdup(digest);
    int status = console_finish(&run.console, result);

    if (ran)
        job_free(&run.job);
    result_free(&failure);
    return status;
}
