#include "client/doctor.h"

#include "base/utf8.h"
#include "client/answer.h"
#include "client/request.h"
#include "output/json.h"
#include "supervisor/start.h"

#include <stdlib.h>
#include <string.h>

#define TRIAL_TIMEOUT_MS 20000
#define TRIAL_MEMORY (256 * MIB)

struct findings {
    bool as_json, ok;
    struct buf text;
};

/* What a trial run got. */
struct trial {
    bool ok;
    struct error said; /* why not, if it failed */
    enum enforcer enforcer;
    unsigned degraded;
    bool procs_sampled;
    struct error no_cgroup;
};

static void report(struct findings *findings, const char *name, bool ok, bool needed,
                   const char *detail)
{
    struct buf *text = &findings->text;

    findings->ok = findings->ok && (ok || !needed);
    if (findings->as_json) {
        json_open(text, NULL, '{');
        json_text(text, "name", name);
        json_bool(text, "ok", ok);
        json_bool(text, "required", needed);
        json_text(text, "detail", detail);
        json_close(text, '}');
    } else {
        buf_printf(text, "%-8s%-18s", ok ? "ok" : needed ? "FAILED" : "missing", name);
        utf8_add_printable(text, detail);
        buf_putc(text, '\n');
    }
}

static bool run_silently(struct sandbox *sandbox, const struct caller *caller, struct error *err)
{
    struct job_request request;
    struct buf ending = {0};
    char unread[4096];
    struct loop loop;
    struct job job;

    request_build(&request, sandbox->policy, sandbox->policy, caller, &sandbox->plan.environment,
                  "/");
    sandbox_run(sandbox, &job, &request, -1);
    for (loop = loop_new(); job.state != JOB_DONE; sandbox_step(sandbox, &loop)) {
        sandbox_watch(sandbox, &loop);
        loop_wait(&loop);
        for (enum stream stream = STREAM_OUT; stream < STREAMS; stream++)
            if (job_has_output(&job, stream, &loop))
                job_read(&job, stream, unread, sizeof(unread));
    }
    bool ok = result_succeeded(&job.result);

    result_describe(&job.result, &ending);
    error_set(err, "the trial command failed: %s",
              job.result.error ? job.result.error : buf_text(&ending));
    sandbox_forget(sandbox, &job);
    job_free(&job);
    buf_free(&ending);
    loop_free(&loop);
    command_free(&request.command);
    return ok;
}

static void begin(struct policy *policy)
{
    policy_init(policy);
    policy->timeout = TRIAL_TIMEOUT_MS;
    policy->chdir = xstrdup("/");
}

/* Frees the settings. */
static void try(struct trial *trial, struct policy *policy, const char *command,
                struct caller *caller)
{
    struct sandbox sandbox;
    struct error err;

    strings_add(&policy->call.operands, command);
    trial->ok = sandbox_start(&sandbox, policy, caller, -1, &trial->said) &&
                run_silently(&sandbox, caller, &trial->said);
    trial->enforcer = sandbox.enforcer;
    trial->degraded = sandbox.degraded;
    trial->procs_sampled = sandbox.watchdog.procs != UNLIMITED;
    trial->no_cgroup = sandbox.cgroups.why_not;
    if (!sandbox_end(&sandbox, &err)) {
        trial->ok = false;
        trial->said = err;
    }
    policy_free(policy);
}

static void report_protections(struct findings *findings, unsigned degraded)
{
    for (unsigned bit = 1; bit < DEGRADED_ALL; bit <<= 1) {
        struct strings name = {0};
        struct buf needs = {0};

        degraded_names(bit, &name);
        degraded_explain(bit, &needs);
        report(findings, name.items[0], !(degraded & bit), false,
               (degraded & bit) ? buf_text(&needs) : "guarded");
        strings_free(&name);
        buf_free(&needs);
    }
}

static enum enforcer examine_limits(struct findings *findings, struct caller *caller)
{
    struct policy policy;
    struct trial trial;

    begin(&policy);
    policy.memory = TRIAL_MEMORY;
    try(&trial, &policy, "true", caller);
    if (trial.ok && trial.enforcer == ENFORCER_WATCHDOG)
        error_set(
            &trial.said,
            "watchdog, which samples (%s; for an exact cap, run under systemd-run --user --scope)",
            trial.no_cgroup.text);
    else if (trial.ok)
        error_set(&trial.said, "%s", enforcer_name(trial.enforcer));
    report(findings, "memory", trial.ok, true, trial.said.text);
    report(findings, "procs", true, false,
           trial.procs_sampled ? "sampled, since there is no pids cgroup to be had"
                               : "enforced by the kernel");
    return trial.enforcer;
}

static void examine_extras(struct findings *findings, struct caller *caller, unsigned degraded)
{
    struct policy policy;
    struct trial trial;

    begin(&policy);
    policy.net = true;
    try(&trial, &policy, "true", caller);
    report_protections(findings, degraded | trial.degraded);

    begin(&policy);
    policy.pty = true;
    try(&trial, &policy, "test -t 1", caller);
    report(findings, "pty", trial.ok, false,
           trial.ok ? "--pty and --interactive work" : trial.said.text);

    begin(&policy);
    policy.allow_grants = true;
    try(&trial, &policy, "exec 3<>/dev/tcp/127.0.0.1/${http_proxy##*:}", caller);
    report(findings, "proxy", trial.ok, false,
           trial.ok ? "--allow-host and --publish work" : trial.said.text);

    begin(&policy);
    strings_add(&policy.overlay, "/usr/bin");
    try(&trial, &policy, ": >/usr/bin/.sbxrun-doctor", caller);
    report(findings, "overlay", trial.ok, false, trial.ok ? "--overlay works" : trial.said.text);
}

int doctor_run(const struct policy *asked, struct caller *caller)
{
    struct findings findings = {.as_json = asked->format == FORMAT_JSON, .ok = true};
    enum enforcer enforcer = ENFORCER_NONE;
    struct strings bwrap = {0};
    struct policy policy;
    struct trial trial;

    if (findings.as_json) {
        json_open(&findings.text, NULL, '{');
        json_open(&findings.text, "checks", '[');
    }
    trial.ok = bwrap_find(&(struct strings){0}, &bwrap, &trial.said);
    report(&findings, "bubblewrap", trial.ok, true, trial.ok ? bwrap.items[0] : trial.said.text);
    strings_free(&bwrap);
    if (trial.ok) {
        begin(&policy);
        try(&trial, &policy, "true", caller);
        report(&findings, "sandbox", trial.ok, true,
               trial.ok ? "namespaces, mounts and bash work" : trial.said.text);
    }
    if (trial.ok) {
        enforcer = examine_limits(&findings, caller);
        examine_extras(&findings, caller, trial.degraded);
    }
    if (findings.as_json) {
        json_close(&findings.text, ']');
        json_text(&findings.text, "memory_enforcer", enforcer_name(enforcer));
        json_bool(&findings.text, "ok", findings.ok);
        json_finish(&findings.text, '}');
    }
    int status = answer_text(&findings.text);

    return status ? status : !findings.ok;
}
