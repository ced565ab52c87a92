#include "client/oneshot.h"

#include "base/alloc.h"
#include "client/answer.h"
#include "client/console.h"
#include "client/identity.h"
#include "client/request.h"
#include "policy/canonical.h"
#include "policy/command.h"
#include "supervisor/launch/bwrap.h"
#include "supervisor/launch/host.h"
#include "supervisor/launch/plan.h"
#include "supervisor/sandbox.h"

struct run {
    const struct policy *policy;
    const struct caller *caller;
    struct console console;
    struct job job;
    uint64_t started_at; /* a date */
};

static void add_output(void *presenter, enum stream stream, struct span bytes)
{
    presenter_add(presenter, stream, bytes);
}

static uint64_t tail_needed(void *context, enum stream stream)
{
    const struct presenter *presenter = context;

    return presenter_needs_ends_only(presenter) ? captures_tail_needed(&presenter->captures, stream)
                                                : UNLIMITED;
}

static void skip_output(void *presenter, enum stream stream, uint64_t len)
{
    presenter_skip(presenter, stream, len);
}

static void watch(void *context, struct loop *loop)
{
    struct run *run = context;

    run->job.held = console_is_behind(&run->console);
    console_watch(&run->console, loop);
}

static void step(void *context, const struct loop *loop)
{
    struct run *run = context;

    console_step(&run->console, loop, run->job.memory);
    for (struct order order; console_next_order(&run->console, loop, &order);) {
        job_obey(&run->job, &order);
        run->console.wake_at = job_deadline(&run->job);
    }
}

static bool open_files(struct run *run, struct error *err)
{
    const struct host host = host_real();
    AUTO(rules_free)
    struct rules rules = {.policy = run->policy, .caller = run->caller, .host = &host};
    bool saves = run->policy->result || run->policy->save_output || run->policy->save_changes;

    /* If it is not known where a command could write, no symlink is trusted. */
    if (saves && !rules_find_writable(&rules, err))
        strings_add(&rules.writable, "/");
    return presenter_open(&run->console.presenter, run->caller, &rules.writable, err);
}

/* False if the command did not start. */
static bool run_job(struct run *run, struct sandbox *sandbox, struct error *err)
{
    struct presenter *presenter = &run->console.presenter;
    const struct plan *plan = sandbox_plan(sandbox);
    const struct overlays overlays = {sandbox_temp_path(sandbox), &plan->overlays, &plan->lowers,
                                      run->started_at};
    AUTO(request_free) struct job_request request = {0};
    int input;

    if (!open_files(run, err) || fd_wait(run->console.cancels, POLLIN, 0))
        return false;
    request_build(&request, run->policy, run->policy, run->caller, &plan->environment,
                  plan->view.workdir);
    request.options.timeout = MIN(run->policy->timeout, run->policy->lifetime);
    if (!console_connect(&run->console, &request, &input, err))
        return false;
    sandbox_add_job(sandbox, &run->job, &request, input,
                    (struct output_sink){presenter, add_output, tail_needed, skip_output});
    sandbox_run(sandbox, &(struct sandbox_owner){run, watch, step});
    /* Whoever stops a unit or a container signals the command too, which may then be first. */
    if (run->job.result.status == STATUS_SIGNALED)
        console_take_cancel(&run->console, &run->job.result);
    if (run->job.result.status == STATUS_TIMEOUT && run->policy->lifetime < run->policy->timeout)
        run->job.result.limit_option = "--lifetime";
    presenter_take_changes(presenter, &overlays, &run->job.result);
    return true;
}

static bool run_in_new_sandbox(struct run *run, struct error *err)
{
    struct sandbox *sandbox = sandbox_start(run->policy, run->caller, run->console.cancels, err);
    struct error trouble;

    if (!sandbox) {
        /* The failure is saved too, so that an old result is never taken for this run's. */
        open_files(run, &trouble);
        return false;
    }
    bool ran = run_job(run, sandbox, err);

    if (!sandbox_end(sandbox, &trouble))
        strings_add(&run->console.presenter.troubles, trouble.text);
    return ran;
}

int oneshot_run(const struct policy *policy, struct caller *caller)
{
    AUTO(result_free) struct result failure = {.started_at = clock_date()};
    struct run run = {.policy = policy, .caller = caller, .started_at = failure.started_at};
    char digest[DIGEST_SIZE];
    struct error err;

    canonical_digest(policy, digest);
    caller_identify(caller);
    bool ran = console_open(&run.console, policy, &err) && run_in_new_sandbox(&run, &err);
    struct result *result = ran ? &run.job.result : &failure;

    if (!ran && !console_take_cancel(&run.console, &failure))
        result_fail(&failure, EXIT_OWN_FAILURE, err.text);
    result->digest = xstrdup(digest);
    int status = console_finish(&run.console, result);

    if (ran)
        job_free(&run.job);
    return status;
}

int dry_run(const struct policy *policy, struct caller *caller)
{
    AUTO_FREE char *base = caller_temp_base(caller);
    AUTO(tempdir_free) struct tempdir temp = {0};
    AUTO(plan_free) struct plan plan = {0};
    AUTO(bwrap_call_free) struct bwrap_call call = {0};
    AUTO_STRINGS struct strings argv = {0};
    AUTO_BUF struct buf line = {0};
    struct error err;

    caller_identify(caller);
    tempdir_name(&temp, base);
    if (!plan_make(&plan, policy, caller, &temp, &err) ||
        !plan_whole(&call, &plan, policy, caller, &temp, &err))
        return answer_failure(policy, err.text);
    bwrap_add_init(&call.command, call.own_path ? call.own_path : "/proc/self/fd/4", 3);
    command_quote(&call.command, &line);
    command_arguments(policy, &policy->call, caller, &argv);
    buf_puts(&line, " # which runs: ");
    command_quote(&argv, &line);
    buf_putc(&line, '\n');
    return answer_text(&line);
}
