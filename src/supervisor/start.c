#include "supervisor/start.h"

#include "base/kernel.h"
#include "proto/proxy.h"
#include "supervisor/launch/diagnose.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ATTEMPTS 3
#define LEAST_PATIENCE_MS 10000
#define MOST_PATIENCE_MS 60000
/* bwrap reads the whole table of mounts again for each one that it makes. */
#define PATIENCE_PER_MOUNT_MS 20
/* bwrap and the init. */
#define HELPER_PROCESSES 2

/* For when memory runs out. */
static void abandon(void *context)
{
    struct error unused;

    sandbox_end(context, &unused);
}

static bool check_strict(const struct sandbox *sandbox, struct error *err)
{
    struct buf missing = {0};

    if (!sandbox->policy->strict || !sandbox->degraded)
        return true;
    degraded_explain(sandbox->degraded, &missing);
    error_set(err,
              "--strict: this machine cannot fully guard %s; use one that can, or drop --strict",
              buf_text(&missing));
    buf_free(&missing);
    return false;
}

/*
 * The kernel kills the largest process, which need not be in the largest job. So in a shared
 * sandbox the watchdog decides at the cap, and the cgroup stands a little behind it.
 */
static struct cgroup_limits cgroup_limits_for(const struct policy *policy, bool shared)
{
    bool sampled = policy->memory_enforcer == CHOOSE_WATCHDOG;
    struct cgroup_limits limits = {UNLIMITED, UNLIMITED,
                                   !sampled && !shared && policy->cpu_time != UNLIMITED,
                                   /* A firewall can be attached to the caller's cgroup. */
                                   !policy->net || policy->memory_enforcer == CHOOSE_CGROUP};

    if (!sampled && policy->memory != UNLIMITED)
        limits.memory = policy->memory + (shared ? MAX(policy->memory / 8, 16 * MIB) : 0);
    if (policy->procs != UNLIMITED && (getuid() == 0 || !kernel_counts_procs_by_namespace()))
        limits.pids = policy->procs + HELPER_PROCESSES;
    return limits;
}

static bool choose_enforcers(struct sandbox *sandbox, struct error *err)
{
    const struct policy *policy = sandbox->policy;
    const struct cgroup_limits limits = cgroup_limits_for(policy, sandbox->plan.setup.shared);
    struct watchdog *watchdog = &sandbox->watchdog;
    struct cgroups *cgroups = &sandbox->cgroups;

    cgroups_create(cgroups, &limits);
    if (cgroups->has[CONTROL_MEMORY])
        sandbox->enforcer = cgroups->unified ? ENFORCER_CGROUP2 : ENFORCER_CGROUP1;
    else if (policy->memory != UNLIMITED)
        sandbox->enforcer = ENFORCER_WATCHDOG;
    if (sandbox->enforcer == ENFORCER_WATCHDOG && policy->memory_enforcer == CHOOSE_CGROUP)
        return fail(
            err,
            "--memory-enforcer cgroup: %s; run under systemd-run --user --scope, or choose auto",
            cgroups->why_not.text);
    watchdog->shared = sandbox->plan.setup.shared;
    watchdog->memory = policy->memory;
    watchdog->guards_memory =
        sandbox->enforcer == ENFORCER_WATCHDOG || (watchdog->shared && policy->memory != UNLIMITED);
    watchdog->procs =
        limits.pids != UNLIMITED && !cgroups->has[CONTROL_PIDS] ? policy->procs : UNLIMITED;
    return true;
}

static bool explain_death(struct sandbox *sandbox, struct error *err)
{
    char complaint[1024];
    struct machine machine;

    if (sandbox->init.cause) {
        errno = sandbox->init.cause;
        return fail_errno(err, "cannot talk to the sandbox");
    }
    bwrap_end(&sandbox->bwrap);
    if (cgroups_out_of_memory(&sandbox->cgroups))
        return fail(err, "--memory: the sandbox itself does not fit in that; give it a few M more");
    bwrap_complaints(&sandbox->bwrap, complaint, sizeof(complaint));
    machine_examine(&machine, sandbox->temp.path, &sandbox->plan.props.lowers);
    diagnose(sandbox->plan.command.items[0], complaint, &machine, err);
    return false;
}

static bool take_ready(struct sandbox *sandbox, struct frame *frame, struct error *err)
{
    struct init_message message;
    bool whole = init_decode(frame, &message);
    bool ready = whole && message.type == INIT_READY &&
                 frame->fds.count == READY_FIRST_TMPFS + sandbox->plan.setup.in_memory.count;

    if (ready) {
        sandbox->degraded |= message.number;
        watchdog_start(&sandbox->watchdog, &frame->fds);
    } else {
        error_set(err, "%s",
                  whole && message.text ? message.text : "the sandbox's init answered nonsense");
    }
    fd_list_close(&frame->fds);
    init_message_free(&message);
    return ready;
}

/* Waits for the first message on a channel. If the channel ends instead, there is no error yet. */
static bool await(struct channel *channel, struct frame *frame, int interrupt, uint64_t deadline,
                  struct error *err)
{
    struct loop loop;
    bool ok = true;

    loop = loop_new();
    while (ok && !channel_next(channel, frame)) {
        if (loop_ready(&loop, interrupt, POLLIN))
            ok = fail(err, "interrupted");
        else if (loop.now >= deadline)
            ok = fail(err, "the sandbox did not come up in time; look for a hung file system, or "
                           "run sbxrun --doctor");
        ok = ok && !channel->ended;
        if (ok) {
            channel_watch(channel, &loop, true);
            loop_watch(&loop, interrupt, POLLIN);
            loop_wake_at(&loop, deadline);
            loop_wait(&loop);
            channel_step(channel, &loop);
        }
    }
    loop_free(&loop);
    return ok;
}

static bool await_ready(struct sandbox *sandbox, int interrupt, struct error *err)
{
    uint64_t patience = MIN(MAX(sandbox->policy->timeout, LEAST_PATIENCE_MS), MOST_PATIENCE_MS);
    uint64_t deadline = clock_after(clock_now(), patience + PATIENCE_PER_MOUNT_MS *
                                                                sandbox->plan.view.mounts.count);
    struct channel *proxy = &sandbox->proxy.channel;
    struct frame frame;

    if (!await(&sandbox->init, &frame, interrupt, deadline, err))
        return sandbox->init.ended && explain_death(sandbox, err);
    if (!take_ready(sandbox, &frame, err))
        return false;
    if (sandbox->proxy.pid == 0)
        return true;
    if (!await(proxy, &frame, interrupt, deadline, err))
        return proxy->ended && fail(err, "the proxy ended before it was ready");
    return frame.type == PROXY_DONE ||
           fail(err, "%.*s", (int)MIN(frame.body.len, sizeof(err->text)), frame.body.data);
}

static bool launch(struct sandbox *sandbox, enum self_exe_kind *kind, int interrupt,
                   struct error *err)
{
    struct plan *plan = &sandbox->plan;
    struct fd_list fds = {0};
    struct self_exe self_exe;
    int far = -1, socket_service = -1;
    bool ok = self_exe_open(&self_exe, kind, plan->own_path, err) &&
              proxy_child_start(&sandbox->proxy, sandbox->policy, plan->proxy_port, &socket_service,
                                err) &&
              (channel_pair(&sandbox->init, &far) || fail_errno(err, "cannot make a socket")) &&
              bwrap_start(&sandbox->bwrap, &plan->command, &self_exe, &sandbox->cgroups, far, err);

    fd_close(&self_exe.fd);
    fd_close(&far);
    fd_list_add(&fds, socket_service);
    init_send(&sandbox->init, &(struct init_message){.type = INIT_SETUP, .setup = plan->setup},
              &fds);
    if (!ok)
        return false;
    /* While bwrap works, we have time to spare. */
    tempdir_sweep(&sandbox->temp);
    cgroups_sweep();
    return await_ready(sandbox, interrupt, err);
}

static bool plan_and_prepare(struct plan *plan, struct sandbox *sandbox,
                             const struct caller *caller, struct error *err)
{
    if (!plan_make(plan, sandbox->policy, caller, &sandbox->temp, err))
        return false;
    sandbox->degraded = plan->degraded;
    if (!check_strict(sandbox, err) || !plan_prepare(plan, &sandbox->temp, err))
        return false;
    if (!plan->view.missing_scratch)
        return true;
    plan_free(plan);
    return plan_make(plan, sandbox->policy, caller, &sandbox->temp, err);
}

/* A path that was to be masked may vanish before bwrap gets to it. Then a fresh plan works. */
static bool replan(struct sandbox *sandbox, const struct caller *caller)
{
    struct error unused;
    struct plan fresh;
    bool differs =
        plan_and_prepare(&fresh, sandbox, caller, &unused) && !plan_equals(&fresh, &sandbox->plan);

    plan_free(differs ? &sandbox->plan : &fresh);
    if (differs)
        sandbox->plan = fresh;
    return differs;
}

static bool launch_with_retries(struct sandbox *sandbox, const struct caller *caller, int interrupt,
                                struct error *err)
{
    enum self_exe_kind kind = SELF_EXE_PATH;

    for (int attempt = 1; !launch(sandbox, &kind, interrupt, err); attempt++) {
        /* A security policy may forbid running the program in one way, and not in the next. */
        bool refused = kind < SELF_EXE_ORIGINAL && strstr(err->text, "execvp /") &&
                       (kind == SELF_EXE_PATH || strstr(err->text, "Permission denied"));

        sandbox_kill(sandbox);
        fd_close(&sandbox->bwrap.complaints);
        watchdog_free(&sandbox->watchdog);
        if (attempt == ATTEMPTS || (!refused && !replan(sandbox, caller)))
            return false;
        kind += refused;
    }
    return true;
}

bool sandbox_start(struct sandbox *sandbox, const struct policy *policy, struct caller *caller,
                   int interrupt, struct error *err)
{
    *sandbox = (struct sandbox){
        .policy = policy,
        .temp = {.parent = -1, .lockdir.fd = -1},
        .bwrap.complaints = -1,
        .remount.table = -1,
        .watchdog = {.cgroups = &sandbox->cgroups, .usage.procscan.proc = -1},
    };
    cgroups_init(&sandbox->cgroups);
    channel_init(&sandbox->init, -1);
    proxy_child_init(&sandbox->proxy);
    undo_add(&sandbox->undo, abandon, sandbox);
    caller_identify(caller);

    char *base = caller_temp_base(caller);
    bool ok = tempdir_create(&sandbox->temp, base, err) &&
              plan_and_prepare(&sandbox->plan, sandbox, caller, err) &&
              choose_enforcers(sandbox, err) &&
              launch_with_retries(sandbox, caller, interrupt, err) && check_strict(sandbox, err) &&
              remount_start(&sandbox->remount, &sandbox->plan.view, &sandbox->temp,
                            sandbox->watchdog.usage.procscan.proc, err);

    free(base);
    return ok;
}
