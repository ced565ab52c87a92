#include "client/doctor.h"

#include "base/utf8.h"
#include "client/answer.h"
#include "client/identity.h"
#include "client/request.h"
#include "output/json.h"
#include "policy/parse.h"
#include "supervisor/launch/bwrap.h"
#include "supervisor/launch/diagnose.h"
#include "supervisor/sandbox.h"

#include <stdio.h>

struct doctor {
    const struct caller *caller;
    bool as_json, ok;
    struct buf text;
    /* Of the last trial. */
    struct enforcement given;
    struct error why_not;
};

/* Features that ordinary runs can do without, each tried under one line of policy. */
static const struct {
    const char *name, *policy, *command, *works;
} extras[] = {
    {"pty", "pty = yes", "test -t 1", "--pty and --interactive work"},
    {"proxy", "allow-grants = yes", "exec 3<>/dev/tcp/127.0.0.1/${http_proxy##*:}",
     "--allow-host and --publish work"},
    {"overlay", "overlay = /usr/bin", ": >/usr/bin/.sbxrun-doctor", "--overlay works"},
    {"explain", "explain = yes", "true", "--explain works"},
};

/* `detail` is shown if the check passed, and otherwise `why_not`. */
static void add_check(struct doctor *doctor, const char *name, bool ok, bool required,
                      const char *detail)
{
    const char *failure = required ? "FAILED" : "missing";
    struct buf *text = &doctor->text;

    if (!ok) {
        detail = doctor->why_not.text;
        doctor->ok = doctor->ok && !required;
    }
    if (doctor->as_json) {
        json_open(text, NULL, '{');
        json_text(text, "name", name);
        json_bool(text, "ok", ok);
        json_bool(text, "required", required);
        json_text(text, "detail", detail);
        json_close(text, '}');
    } else {
        buf_printf(text, "%-8s%-18s", ok ? "ok" : failure, name);
        utf8_add_printable(text, detail);
        buf_putc(text, '\n');
    }
}

static bool run_silently(struct sandbox *sandbox, const struct policy *policy,
                         struct doctor *doctor)
{
    AUTO(request_free) struct job_request request = {0};
    AUTO(job_free) struct job job = {0};
    AUTO_BUF struct buf ending = {0};

    request_build(&request, policy, policy, doctor->caller, &sandbox_plan(sandbox)->environment,
                  "/");
    sandbox_add_job(sandbox, &job, &request, -1, (struct output_sink){0});
    sandbox_run(sandbox, NULL);
    sandbox_remove_job(sandbox, &job);
    result_describe(&job.result, &ending);
    error_set(&doctor->why_not, "the trial command failed: %s",
              job.result.error ? job.result.error : buf_text(&ending));
    return result_succeeded(&job.result);
}

/* Whether a command succeeds in a real sandbox. */
static bool try(struct doctor *doctor, const char *policy_line, const char *command)
{
    AUTO(policy_free) struct policy policy = {0};
    char text[128];

    snprintf(text, sizeof(text), "timeout = 20s\nchdir = /\n%s", policy_line);
    policy_init(&policy);
    policy_parse(&policy, (struct span){text, strlen(text)}, "--doctor", "/", &doctor->why_not);
    strings_add(&policy.call.operands, command);
    doctor->given = (struct enforcement){0};
    struct sandbox *sandbox = sandbox_start(&policy, doctor->caller, -1, &doctor->why_not);

    if (!sandbox)
        return false;
    bool succeeded = run_silently(sandbox, &policy, doctor);

    doctor->given = *sandbox_enforcement(sandbox);
    return sandbox_end(sandbox, &doctor->why_not) && succeeded;
}

static enum enforcer check_limits(struct doctor *doctor)
{
    bool ok = try(doctor, "memory = 256M", "true");
    const struct enforcement *given = &doctor->given;
    struct machine machine;
    struct error sampled;

    machine_examine(&machine, "/", &(struct strings){0});

    const char *cure = diagnose_cgroup(&machine);

    error_set(&sampled, "watchdog, which samples (%s%s%s)", given->no_cgroup.text,
              cure ? "; for an exact cap, " : "", cure ? cure : "");
    add_check(doctor, "memory", ok, true,
              given->memory == ENFORCER_WATCHDOG ? sampled.text : enforcer_name(given->memory));
    add_check(doctor, "procs", true, false,
              given->samples_procs ? "sampled, since there is no pids cgroup to be had"
                                   : "enforced by the kernel");
    return given->memory;
}

static void check_protections(struct doctor *doctor)
{
    unsigned degraded = doctor->given.degraded;

    error_set(&doctor->why_not,
              "bwrap makes them, so a run ends if the host replaces a protected path (%s)",
              doctor->given.no_mounter.text);
    add_check(doctor, "mounts", !doctor->given.bwrap_mounts, false,
              "made by descriptor, and made again if the host replaces a path");
    /* Abstract sockets need a guard only on the host's network. */
    try(doctor, "net = yes", "true");
    degraded |= doctor->given.degraded;
    for (unsigned bit = 1; bit < DEGRADED_ALL; bit <<= 1) {
        AUTO_STRINGS struct strings name = {0};
        AUTO_BUF struct buf needs = {0};

        degraded_names(bit, &name);
        degraded_explain(bit, &needs);
        error_set(&doctor->why_not, "%s", buf_text(&needs));
        add_check(doctor, name.items[0], !(degraded & bit), false, "guarded");
    }
}

static void check_direct_route(struct doctor *doctor)
{
    bool ok = try(doctor, "allow-host = doctor.invalid", "getent hosts doctor.invalid");

    if (doctor->given.no_route.text[0])
        error_set(&doctor->why_not, "--allow-host serves only programs that use a proxy (%s)",
                  doctor->given.no_route.text);
    add_check(doctor, "direct-route", ok, false, "--allow-host serves programs that know no proxy");
}

/* Stops at the first failure that would make the rest fail too. Returns what caps memory here. */
static enum enforcer check_all(struct doctor *doctor)
{
    AUTO_STRINGS struct strings bwrap = {0};
    bool found = bwrap_find(doctor->caller, &(struct strings){0}, &bwrap, &doctor->why_not);

    add_check(doctor, "bubblewrap", found, true, found ? bwrap.items[0] : "");
    if (found)
        add_check(doctor, "sandbox", try(doctor, "", "true"), true,
                  "namespaces, mounts and bash work");
    if (!doctor->ok)
        return ENFORCER_NONE;
    enum enforcer enforcer = check_limits(doctor);

    check_protections(doctor);
    check_direct_route(doctor);
    for (size_t i = 0; i < COUNT(extras); i++)
        add_check(doctor, extras[i].name, try(doctor, extras[i].policy, extras[i].command), false,
                  extras[i].works);
    return enforcer;
}

int doctor_run(const struct policy *asked, struct caller *caller)
{
    struct doctor doctor = {.caller = caller, .as_json = asked->format == FORMAT_JSON, .ok = true};

    caller_identify(caller);
    if (doctor.as_json) {
        json_open(&doctor.text, NULL, '{');
        json_open(&doctor.text, "checks", '[');
    }
    enum enforcer enforcer = check_all(&doctor);

    if (doctor.as_json) {
        json_close(&doctor.text, ']');
        json_text(&doctor.text, "memory_enforcer", enforcer_name(enforcer));
        json_bool(&doctor.text, "ok", doctor.ok);
        json_finish(&doctor.text, '}');
    }
    int status = answer_text(&doctor.text);

    return status ? status : !doctor.ok;
}
