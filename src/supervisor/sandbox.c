/* A sandbox's life, from top to bottom: the start, the loop, and the end. */
#include "supervisor/sandbox.h"

#include "base/alloc.h"
#include "supervisor/launch/bwrap.h"
#include "supervisor/launch/diagnose.h"
#include "supervisor/launch/host.h"
#include "supervisor/launch/remount.h"
#include "supervisor/limits/watchdog.h"
#include "supervisor/proxy_child.h"

#include <fcntl.h>
#include <signal.h>

#define ATTEMPTS 3
#define LEAST_PATIENCE_MS 10000
#define MOST_PATIENCE_MS 60000
/* bwrap reads the whole table of mounts again for each one that it makes. */
#define PATIENCE_PER_MOUNT_MS 20
/* bwrap and the init. */
#define HELPER_PROCESSES 2
#define STOP_GRACE_MOST_MS 5000

struct sandbox {
    const struct policy *policy;
    const struct caller *caller;
    struct tempdir temp;
    struct plan plan;
    struct enforcement enforcement;
    struct cgroups cgroups;
    struct bwrap bwrap;
    struct channel init;
    struct proxy_child proxy;
    struct watchdog watchdog;
    struct remount remount;
    struct job *jobs;
    uint64_t last_id;
    bool lost;            /* it has ended by itself */
    const char *stopping; /* why, once it takes no more jobs */
    uint64_t ends_at;     /* the end of its lifetime; once it is stopping, of the grace */
    int dev_null;
    struct undo undo;
};

/* How one attempt to launch went. */
enum launch {
    LAUNCH_READY,
    LAUNCH_FAILED,
    LAUNCH_EXEC_REFUSED, /* the next way to run the init may work */
};

/* Returns once every process is gone; the files stay. False if one is stuck. */
static bool kill_processes(struct sandbox *sandbox)
{
    remount_free(&sandbox->remount);
    bool gone = bwrap_end(&sandbox->bwrap);

    channel_close(&sandbox->init);
    proxy_child_end(&sandbox->proxy);
    return gone;
}

/* The start. */

static bool check_strict(const struct sandbox *sandbox, struct error *err)
{
    AUTO_BUF struct buf missing = {0};

    if (!sandbox->policy->strict || !sandbox->enforcement.degraded)
        return true;
    degraded_explain(sandbox->enforcement.degraded, &missing);
    return fail(err,
                "--strict: this machine cannot fully guard %s; use one that can, or drop --strict",
                buf_text(&missing));
}

static bool make_plan(struct sandbox *sandbox, struct error *err)
{
    plan_free(&sandbox->plan);
    if (!plan_make(&sandbox->plan, sandbox->policy, sandbox->caller, &sandbox->temp, err))
        return false;
    sandbox->enforcement.degraded = sandbox->plan.degraded;
    return check_strict(sandbox, err) && plan_prepare(&sandbox->plan, &sandbox->temp, err);
}

static struct cgroup_limits cgroup_limits_for(const struct policy *policy, bool named, bool is_root)
{
    bool sampled = policy->memory_enforcer == CHOOSE_WATCHDOG;
    struct cgroup_limits limits = {
        .memory = sampled ? UNLIMITED : policy->memory,
        .pids = UNLIMITED,
        .cpu = !sampled && !named && policy->cpu_time != UNLIMITED,
        /* A firewall may be attached to the caller's cgroup, and a sibling would escape it. */
        .may_be_sibling = !policy->net || policy->memory_enforcer == CHOOSE_CGROUP,
    };

    /* The kernel kills the largest process, which need not be in the largest job. So among many
     * jobs the watchdog decides at the cap, and the cgroup stands a little behind it. */
    if (named && limits.memory != UNLIMITED)
        limits.memory += MAX(limits.memory / 8, 16 * MIB);
    /* RLIMIT_NPROC does not bind root. */
    if (policy->procs != UNLIMITED && (is_root || !host_counts_procs_by_namespace()))
        limits.pids = policy->procs + HELPER_PROCESSES;
    return limits;
}

/* What no cgroup enforces is left to the watchdog. */
static bool choose_enforcers(struct sandbox *sandbox, struct error *err)
{
    const struct policy *policy = sandbox->policy;
    bool named = sandbox->plan.setup.named, capped = policy->memory != UNLIMITED;
    const struct cgroup_limits limits = cgroup_limits_for(policy, named, sandbox->caller->uid == 0);
    struct enforcement *given = &sandbox->enforcement;
    struct cgroups *cgroups = &sandbox->cgroups;

    cgroups_create(cgroups, &limits);
    if (cgroups->has[CONTROL_MEMORY])
        given->memory = cgroups->unified ? ENFORCER_CGROUP2 : ENFORCER_CGROUP1;
    else if (capped)
        given->memory = ENFORCER_WATCHDOG;
    given->samples_procs = limits.pids != UNLIMITED && !cgroups->has[CONTROL_PIDS];
    given->no_cgroup = cgroups->why_not;
    if (given->memory == ENFORCER_WATCHDOG && policy->memory_enforcer == CHOOSE_CGROUP)
        return fail(
            err,
            "--memory-enforcer cgroup: %s; run under systemd-run --user --scope, or choose auto",
            cgroups->why_not.text);
    sandbox->watchdog.named = named;
    sandbox->watchdog.memory = policy->memory;
    sandbox->watchdog.guards_memory = given->memory == ENFORCER_WATCHDOG || (named && capped);
    sandbox->watchdog.procs = given->samples_procs ? policy->procs : UNLIMITED;
    return true;
}

/* Starts the proxy and bwrap, and queues the set-up for the init that bwrap will run. */
static bool start_processes(struct sandbox *sandbox, const struct self_exe *exe, struct error *err)
{
    struct plan *plan = &sandbox->plan;
    AUTO_FD_LIST struct fd_list for_init = {0};
    AUTO_FD int far = -1;

    if (!proxy_child_start(&sandbox->proxy, sandbox->policy, plan->proxy_port, &for_init, err))
        return false;
    if (!channel_pair(&sandbox->init, &far))
        return fail_errno(err, "cannot make a socket");
    if (!bwrap_start(&sandbox->bwrap, &plan->command, exe, &sandbox->cgroups, far, err))
        return false;
    init_send(&sandbox->init, &(struct init_message){.type = INIT_SETUP, .setup = plan->setup},
              &for_init);
    return true;
}

/* Waits for the first message on a channel. If the channel ends instead, `err` is not set. */
static bool await(struct channel *channel, struct frame *frame, int interrupt, uint64_t deadline,
                  struct error *err)
{
    AUTO_LOOP struct loop loop = loop_new();

    while (!channel_next(channel, frame)) {
        if (channel->ended)
            return false;
        if (loop_ready(&loop, interrupt, POLLIN))
            return fail(err, "interrupted");
        if (loop.now >= deadline)
            return fail(err, "the sandbox did not come up in time; look for a hung file system, or "
                             "run sbxrun --doctor");
        channel_watch(channel, &loop, true);
        loop_watch(&loop, interrupt, POLLIN);
        loop_wake_at(&loop, deadline);
        loop_wait(&loop);
        channel_step(channel, &loop);
    }
    return true;
}

/* The init's socket closed before it said anything. */
static enum bwrap_failure explain_death(struct sandbox *sandbox, struct error *err)
{
    char complaint[1024];
    struct machine machine;

    if (sandbox->init.cause) {
        errno = sandbox->init.cause;
        error_set_errno(err, "cannot talk to the sandbox");
        return BWRAP_OTHER;
    }
    bwrap_end(&sandbox->bwrap);
    if (cgroups_out_of_memory(&sandbox->cgroups)) {
        error_set(err, "--memory: the sandbox itself does not fit in that; give it a few M more");
        return BWRAP_OTHER;
    }
    bwrap_complaints(&sandbox->bwrap, complaint, sizeof(complaint));
    machine_examine(&machine, sandbox->temp.path, &sandbox->plan.lowers);
    return diagnose(sandbox->plan.command.items[0], complaint, &machine, err);
}

static bool take_ready(struct sandbox *sandbox, const struct frame *frame, struct error *err)
{
    AUTO(init_message_free) struct init_message message = {0};
    AUTO_FD_LIST struct fd_list fds = frame->fds;
    bool whole = init_decode(frame, &message);

    if (whole && message.type == INIT_FAILED)
        return fail(err, "%s", message.text);
    if (!whole || message.type != INIT_READY ||
        fds.count != READY_FIRST_TMPFS + sandbox->plan.setup.in_memory.count)
        return fail(err, "the sandbox's init answered nonsense");
    sandbox->enforcement.degraded |= message.number;
    watchdog_start(&sandbox->watchdog, &fds);
    return true;
}

static bool await_proxy(struct channel *proxy, int interrupt, uint64_t deadline, struct error *err)
{
    struct frame frame;

    error_set(err, "the proxy ended before it was ready");
    if (!await(proxy, &frame, interrupt, deadline, err))
        return false;
    if (frame.type != PROXY_DONE)
        return fail(err, "%.*s", (int)MIN(frame.body.len, sizeof(err->text)), frame.body.data);
    return true;
}

static enum launch launch(struct sandbox *sandbox, enum self_exe_kind *kind, int interrupt,
                          struct error *err)
{
    uint64_t patience = MIN(MAX(sandbox->policy->timeout, LEAST_PATIENCE_MS), MOST_PATIENCE_MS) +
                        PATIENCE_PER_MOUNT_MS * sandbox->plan.view.mounts.count;
    uint64_t deadline = clock_after(clock_now(), patience);
    struct self_exe exe;
    struct frame frame;

    if (!self_exe_open(&exe, kind, sandbox->plan.own_path, err))
        return LAUNCH_FAILED;
    AUTO_FD int exe_fd = exe.fd;

    if (!start_processes(sandbox, &exe, err))
        return LAUNCH_FAILED;
    /* While bwrap works, there is time to clear up after killed runs. */
    tempdir_sweep(&sandbox->temp);
    cgroups_sweep();
    if (!await(&sandbox->init, &frame, interrupt, deadline, err)) {
        enum bwrap_failure cause = sandbox->init.ended ? explain_death(sandbox, err) : BWRAP_OTHER;
        bool refused = (cause == BWRAP_EXEC_FAILED && *kind == SELF_EXE_PATH) ||
                       (cause == BWRAP_EXEC_DENIED && *kind != SELF_EXE_ORIGINAL);

        return refused ? LAUNCH_EXEC_REFUSED : LAUNCH_FAILED;
    }
    if (!take_ready(sandbox, &frame, err))
        return LAUNCH_FAILED;
    if (sandbox->proxy.pid && !await_proxy(&sandbox->proxy.channel, interrupt, deadline, err))
        return LAUNCH_FAILED;
    return LAUNCH_READY;
}

/* There are two reasons to try again: the init could not be run that way, or a path has changed. */
static bool launch_with_retries(struct sandbox *sandbox, int interrupt, struct error *err)
{
    enum self_exe_kind kind = SELF_EXE_PATH;

    for (int attempt = 1;; attempt++) {
        enum launch how = launch(sandbox, &kind, interrupt, err);

        if (how == LAUNCH_READY)
            return true;
        kill_processes(sandbox);
        fd_close(&sandbox->bwrap.complaints);
        watchdog_free(&sandbox->watchdog);
        if (attempt == ATTEMPTS)
            return false;
        if (how == LAUNCH_EXEC_REFUSED)
            kind = kind == SELF_EXE_PATH ? SELF_EXE_COPY : SELF_EXE_ORIGINAL;
        else if (!plan_is_stale(&sandbox->plan) || !make_plan(sandbox, err))
            return false;
    }
}

static bool start(struct sandbox *sandbox, int interrupt, struct error *err)
{
    AUTO_FREE char *temp_base = caller_temp_base(sandbox->caller);

    sandbox->dev_null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (sandbox->dev_null < 0)
        return fail_errno(err, "/dev/null");
    if (!tempdir_create(&sandbox->temp, temp_base, err))
        return false;
    if (!make_plan(sandbox, err))
        return false;
    if (!choose_enforcers(sandbox, err))
        return false;
    if (!launch_with_retries(sandbox, interrupt, err))
        return false;
    /* The init may have found more that this machine cannot give. */
    if (!check_strict(sandbox, err))
        return false;
    if (sandbox->plan.setup.named)
        sandbox->ends_at = clock_after(clock_now(), sandbox->policy->lifetime);
    return remount_start(&sandbox->remount, &sandbox->plan.view, &sandbox->temp,
                         sandbox->watchdog.usage.procscan.proc, err);
}

static void abandon(void *sandbox)
{
    struct error unused;

    sandbox_end(sandbox, &unused);
}

struct sandbox *sandbox_start(const struct policy *policy, const struct caller *caller,
                              int interrupt, struct error *err)
{
    struct sandbox *sandbox = xcalloc(1, sizeof(*sandbox));

    *sandbox = (struct sandbox){
        .policy = policy,
        .caller = caller,
        .temp = {.parent = -1, .lockdir.fd = -1},
        .bwrap.complaints = -1,
        .remount.table = -1,
        .watchdog = {.cgroups = &sandbox->cgroups, .usage.procscan.proc = -1},
        .ends_at = NEVER,
        .dev_null = -1,
    };
    cgroups_init(&sandbox->cgroups);
    channel_init(&sandbox->init, -1);
    channel_init(&sandbox->proxy.channel, -1);
    undo_add(&sandbox->undo, abandon, sandbox);
    if (start(sandbox, interrupt, err))
        return sandbox;
    abandon(sandbox);
    return NULL;
}

/* The loop. */

/* The sandbox cannot go on, and takes its jobs with it. */
static void lose(struct sandbox *sandbox, const char *why)
{
    sandbox->lost = true;
    kill_processes(sandbox);
    FOR_EACH_JOB (job, sandbox->jobs)
        job_lose(job, why);
}

static void keep_protected(struct sandbox *sandbox)
{
    struct error err;

    if (!remount_all(&sandbox->remount, &err))
        lose(sandbox, err.text);
}

void sandbox_add_job(struct sandbox *sandbox, struct job *job, struct job_request *request,
                     int input, struct output_sink sink)
{
    struct error err;

    *job = (struct job){.id = ++sandbox->last_id,
                        .init = &sandbox->init,
                        .sink = sink,
                        .keeps_leftovers = sandbox->plan.setup.named,
                        .result.enforcer = sandbox->enforcement.memory,
                        .result.degraded = sandbox->enforcement.degraded,
                        .next = sandbox->jobs};
    sandbox->jobs = job;
    if (sandbox->plan.setup.named)
        keep_protected(sandbox);
    if (!job_start(job, request, input, &err))
        job_lose(job, err.text);
    watchdog_notice(&sandbox->watchdog);
}

void sandbox_remove_job(struct sandbox *sandbox, const struct job *job)
{
    struct job **link = &sandbox->jobs;

    while (*link && *link != job)
        link = &(*link)->next;
    if (*link)
        *link = job->next;
}

size_t sandbox_running_jobs(const struct sandbox *sandbox)
{
    size_t count = 0;

    FOR_EACH_JOB (job, sandbox->jobs)
        count += job->state != JOB_DONE;
    return count;
}

/* False if the init sent nonsense. */
static bool take_init_message(struct sandbox *sandbox, const struct frame *frame)
{
    AUTO(init_message_free) struct init_message message = {0};
    AUTO_FD_LIST struct fd_list fds = frame->fds;
    struct job *job = sandbox->jobs;

    if (!init_decode(frame, &message) ||
        (message.type != INIT_STARTED && message.type != INIT_REAPED))
        return false;
    while (job && job->id != message.job)
        job = job->next;
    if (!job)
        return true;
    bool had_ended = job->reaped.ended_at;

    job_take_message(job, &message, &fds);
    /* A limit that it passed since the last sample may be why it ended. */
    if (job->pid && job->reaped.ended_at && job->state != JOB_DONE &&
        (!had_ended || job->options.cpu_time != UNLIMITED))
        watchdog_last_look(&sandbox->watchdog, sandbox->jobs, job);
    return true;
}

static void step_init(struct sandbox *sandbox, const struct loop *loop)
{
    struct frame frame;
    struct error why;
    bool sane = true;

    channel_step(&sandbox->init, loop);
    while (sane && channel_next(&sandbox->init, &frame))
        sane = take_init_message(sandbox, &frame);
    /* The proxy tells of a refusal before the command sees it, so all of an ended job's are here.
     */
    proxy_child_step(&sandbox->proxy, loop, loop_ready(loop, sandbox->init.fd, POLLIN),
                     sandbox->jobs);
    if (sandbox->lost || (sane && !sandbox->init.ended))
        return;
    if (sandbox->init.cause)
        error_set(&why, "lost the connection to the sandbox: %s", strerror(sandbox->init.cause));
    else
        error_set(&why, "the sandbox was killed from outside before the command ended");
    if (sandbox->jobs && !sandbox->jobs->reaped.all)
        watchdog_last_look(&sandbox->watchdog, sandbox->jobs, sandbox->jobs);
    lose(sandbox, why.text);
}

void sandbox_stop(struct sandbox *sandbox, const char *why)
{
    if (sandbox->stopping)
        return;
    sandbox->stopping = why;
    sandbox->ends_at =
        clock_after(clock_now(), MIN(sandbox->policy->kill_after, STOP_GRACE_MOST_MS));
    FOR_EACH_JOB (job, sandbox->jobs) {
        bool running = job->state != JOB_DONE;

        if (running && !job->result.error)
            job->result.error = xasprintf("the sandbox has ended: %s", why);
        job_obey(job,
                 &(struct order){.kind = running ? ORDER_CANCEL : ORDER_SIGNAL, .number = SIGTERM});
    }
}

/* A one-shot sandbox ends with its job. These are the reasons for which a named one does. */
static void step_lifetime(struct sandbox *sandbox, uint64_t now)
{
    if (sandbox->stopping && now >= sandbox->ends_at) {
        sandbox->ends_at = NEVER;
        FOR_EACH_JOB (job, sandbox->jobs)
            job_kill(job, STATUS_CANCELLED, 0);
    } else if (sandbox->watchdog.files_too_large) {
        sandbox_stop(sandbox, "its files in memory alone filled --memory");
    } else if (sandbox->lost) {
        sandbox_stop(sandbox, "it was killed from outside, or could no longer be protected");
    } else if (now >= sandbox->ends_at) {
        sandbox_stop(sandbox, "its --lifetime is over");
    }
}

static bool is_over(const struct sandbox *sandbox)
{
    if (sandbox_running_jobs(sandbox) > 0)
        return false;
    /* What ended jobs have left running gets the grace too. */
    return !sandbox->plan.setup.named ||
           (sandbox->stopping && (!sandbox->jobs || sandbox->ends_at == NEVER));
}

void sandbox_run(struct sandbox *sandbox, const struct sandbox_owner *owner)
{
    AUTO_LOOP struct loop loop = loop_new();

    while (!is_over(sandbox)) {
        if (owner)
            owner->watch(owner->context, &loop);
        channel_watch(&sandbox->init, &loop, true);
        channel_watch(&sandbox->proxy.channel, &loop, true);
        watchdog_watch(&sandbox->watchdog, &loop);
        remount_watch(&sandbox->remount, &loop);
        FOR_EACH_JOB (job, sandbox->jobs)
            job_watch(job, &loop);
        loop_wake_at(&loop, sandbox->ends_at);

        loop_wait(&loop);

        FOR_EACH_JOB (job, sandbox->jobs)
            job_read_output(job, &loop, sandbox->dev_null);
        step_init(sandbox, &loop);
        if (remount_is_due(&sandbox->remount, &loop))
            keep_protected(sandbox);
        watchdog_step(&sandbox->watchdog, sandbox->jobs, &loop);
        FOR_EACH_JOB (job, sandbox->jobs)
            job_step(job, &loop);
        if (sandbox->plan.setup.named)
            step_lifetime(sandbox, loop.now);
        if (owner)
            owner->step(owner->context, &loop);
    }
}

/* The end. It allocates nothing, so it also works when memory has run out. */

bool sandbox_end(struct sandbox *sandbox, struct error *err)
{
    undo_remove(&sandbox->undo);
    bool killed = kill_processes(sandbox);

    fd_close(&sandbox->bwrap.complaints);
    fd_close(&sandbox->dev_null);
    watchdog_free(&sandbox->watchdog);
    cgroups_remove(&sandbox->cgroups);
    bool removed = tempdir_remove(&sandbox->temp);

    if (!killed)
        error_set(
            err,
            "a process of the sandbox is stuck in the kernel, and will end when it is released");
    else if (!removed)
        error_set_errno(err, "cannot remove %s, which a later run will try again",
                        sandbox->temp.path);
    tempdir_free(&sandbox->temp);
    plan_free(&sandbox->plan);
    free(sandbox);
    return killed && removed;
}

const char *sandbox_stopping(const struct sandbox *sandbox)
{
    return sandbox->stopping;
}

struct proxy_child *sandbox_proxy(struct sandbox *sandbox)
{
    return &sandbox->proxy;
}

const struct plan *sandbox_plan(const struct sandbox *sandbox)
{
    return &sandbox->plan;
}

const struct enforcement *sandbox_enforcement(const struct sandbox *sandbox)
{
    return &sandbox->enforcement;
}

const char *sandbox_temp_path(const struct sandbox *sandbox)
{
    return sandbox->temp.path;
}
