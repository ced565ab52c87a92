/* A sandbox's life, from top to bottom: the start, the loop, and the end. */
#include "supervisor/sandbox.h"

#include "base/alloc.h"
#include "base/process.h"
#include "base/signame.h"
#include "supervisor/launch/bwrap.h"
#include "supervisor/launch/diagnose.h"
#include "supervisor/launch/host.h"
#include "supervisor/launch/mounter_child.h"
#include "supervisor/limits/watchdog.h"
#include "supervisor/limits/weigher_child.h"
#include "supervisor/watcher_child.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>

#define ATTEMPTS 4
#define LEAST_PATIENCE_MS 10000
#define MOST_PATIENCE_MS 60000
/* bwrap reads the whole table of mounts again for each one that it makes. */
#define PATIENCE_PER_ARGUMENT_MS 7
/* bwrap and the init. */
#define HELPER_PROCESSES 2
#define WEIGHING_PATIENCE_MS 240000
#define STOP_GRACE_MOST_MS 5000

struct sandbox {
    const struct policy *policy;
    const struct caller *caller;
    struct tempdir temp;
    struct plan plan;
    bool is_planned;
    struct bwrap_call call;
    struct enforcement enforcement;
    struct cgroups cgroups;
    struct bwrap bwrap;
    struct channel init;
    struct proxy_child proxy;
    struct watcher_child watcher;
    struct watchdog watchdog;
    struct weigher_child weigher;
    struct mounter_child mounter;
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
    LAUNCH_EXEC_REFUSED,   /* the next way to run the init may work */
    LAUNCH_MOUNTS_REFUSED, /* bwrap may be able to make them */
};

/* Returns once every process is gone; the files stay. False if one is stuck. */
static bool kill_processes(struct sandbox *sandbox)
{
    bool gone = bwrap_end(&sandbox->bwrap);

    mounter_child_end(&sandbox->mounter);
    channel_close(&sandbox->init);
    proxy_child_end(&sandbox->proxy);
    watcher_child_end(&sandbox->watcher);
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

/* Does nothing if an earlier attempt's plan still stands. */
static bool make_plan(struct sandbox *sandbox, struct error *err)
{
    AUTO_FREE char *temp_base = caller_temp_base(sandbox->caller);

    if (sandbox->is_planned)
        return true;
    if (!sandbox->temp.path && !tempdir_create(&sandbox->temp, temp_base, err))
        return false;
    plan_free(&sandbox->plan);
    if (!plan_make(&sandbox->plan, sandbox->policy, sandbox->caller, &sandbox->temp, err))
        return false;
    sandbox->enforcement.degraded = sandbox->plan.degraded;
    if (!check_strict(sandbox, err) || !plan_prepare(&sandbox->plan, &sandbox->temp, err))
        return false;
    sandbox->is_planned = true;
    return true;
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

    /* A sibling also leaves the caller's systemd unit, so only a cap that was asked for gets one.
     */
    limits.is_asked = limits.memory != UNLIMITED || limits.cpu || policy_given(policy, "procs");
    limits.may_be_sibling &= limits.is_asked;

    /* The kernel kills the largest process, which need not be in the largest job. So among many
     * jobs the watchdog decides at the cap, and the cgroup stands a little behind it. */
    if (named && limits.memory != UNLIMITED)
        limits.memory += MAX(limits.memory / 8, 16 * MIB);
    /* RLIMIT_NPROC does not bind root. */
    if (policy->procs != UNLIMITED && (is_root || !host_counts_procs_by_namespace()))
        limits.pids = policy->procs + HELPER_PROCESSES;
    return limits;
}

static bool refuse_sampling(const struct error *why, struct error *err)
{
    struct machine machine;

    machine_examine(&machine, "/", &(struct strings){0});

    const char *cure = diagnose_cgroup(&machine);

    return fail(err, "--memory-enforcer cgroup: %s; %s%schoose auto", why->text, cure ? cure : "",
                cure ? ", or " : "");
}

/* What no cgroup enforces is left to the watchdog. */
static bool choose_enforcers(struct sandbox *sandbox, struct error *err)
{
    const struct policy *policy = sandbox->policy;
    bool named = policy->call.action == ACTION_START, capped = policy->memory != UNLIMITED;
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
        return refuse_sampling(&cgroups->why_not, err);
    sandbox->watchdog.named = named;
    sandbox->watchdog.memory = policy->memory;
    sandbox->watchdog.guards_memory = given->memory == ENFORCER_WATCHDOG || (named && capped);
    sandbox->watchdog.procs = given->samples_procs ? policy->procs : UNLIMITED;
    return true;
}

static bool start_bwrap(struct sandbox *sandbox, enum self_exe_kind *kind, struct error *err)
{
    struct bwrap_call *call = &sandbox->call;
    struct self_exe exe;
    AUTO_FD int far = -1;

    bwrap_call_free(call);
    if (!sandbox->enforcement.bwrap_mounts) {
        if (!plan_boot(call, sandbox->policy, sandbox->caller, err))
            return false;
    } else if (!make_plan(sandbox, err) || !plan_whole(call, &sandbox->plan, sandbox->policy,
                                                       sandbox->caller, &sandbox->temp, err)) {
        return false;
    }
    if (!self_exe_open(&exe, kind, call->own_path, err))
        return false;

    AUTO_FD int exe_fd = exe.fd;

    if (!channel_pair(&sandbox->init, &far))
        return fail_errno(err, "cannot make a socket");
    return bwrap_start(&sandbox->bwrap, &call->command, &exe, &sandbox->cgroups, far, err);
}

/* Starts the mounter and the proxy, and queues the set-up for the init that bwrap runs. */
static bool start_helpers(struct sandbox *sandbox, struct error *err)
{
    struct plan *plan = &sandbox->plan;
    AUTO_FD_LIST struct fd_list for_init = {0};
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "cannot make a socket");
    AUTO_FD int for_mounter = ends[0];

    fd_list_add(&for_init, ends[1]);

    struct mounter_task task = {.view = &plan->view,
                                .temp_path = sandbox->temp.path,
                                .only_watches = sandbox->enforcement.bwrap_mounts,
                                .bwrap_pid = sandbox->bwrap.pid,
                                .init = for_mounter};

    if (!mounter_child_start(&sandbox->mounter, &task, err))
        return false;
    if (!proxy_child_start(&sandbox->proxy, sandbox->policy, plan->proxy_port, &for_init, err))
        return false;
    init_send(&sandbox->init, &(struct init_message){.type = INIT_SETUP, .setup = plan->setup},
              &for_init);
    return true;
}

/* What ends the wait for a process of the sandbox to come up. */
struct patience {
    int interrupt;
    int bwrap; /* ready once bwrap has ended; its child may still hold the init's socket */
    uint64_t deadline;
};

enum awaited { AWAITED_CAME, AWAITED_DIED, AWAITED_GAVE_UP };

/* Waits for the first message on a channel. It sets `err` only if it gives up. */
static enum awaited await(struct channel *channel, struct frame *frame,
                          const struct patience *patience, struct error *err)
{
    AUTO_LOOP struct loop loop = loop_new();

    while (!channel_next(channel, frame)) {
        if (channel->ended ||
            (loop_ready(&loop, patience->bwrap, POLLIN) && !channel_read(channel)))
            return AWAITED_DIED;
        if (loop_ready(&loop, patience->interrupt, POLLIN)) {
            error_set(err, "interrupted");
            return AWAITED_GAVE_UP;
        }
        if (loop.now >= patience->deadline) {
            error_set(err, "the sandbox did not come up in time; look for a hung file system, or "
                           "run sbxrun --doctor");
            return AWAITED_GAVE_UP;
        }
        channel_watch(channel, &loop, true);
        loop_watch(&loop, patience->interrupt, POLLIN);
        loop_watch(&loop, patience->bwrap, POLLIN);
        loop_wake_at(&loop, patience->deadline);
        loop_wait(&loop);
        channel_step(channel, &loop);
    }
    return AWAITED_CAME;
}

/* bwrap or the init has ended before the init said anything. */
static enum bwrap_failure explain_death(struct sandbox *sandbox, struct error *err)
{
    char complaint[1024], name[SIGNAL_NAME_SIZE];
    struct machine machine;

    if (sandbox->init.cause) {
        errno = sandbox->init.cause;
        error_set_errno(err, "cannot talk to the sandbox");
        return BWRAP_OTHER;
    }
    int signal = bwrap_killed_by(&sandbox->bwrap);

    bwrap_end(&sandbox->bwrap);
    if (cgroups_out_of_memory(&sandbox->cgroups)) {
        error_set(err, "--memory: the sandbox itself does not fit in that; give it a few M more");
        return BWRAP_OTHER;
    }
    if (signal == SIGSYS) {
        error_set(err, FILTER_CURE);
        return BWRAP_OTHER;
    }
    if (signal) {
        error_set(err, "bwrap was killed by %s while it made the sandbox; run the command again",
                  signal_name(signal, name));
        return BWRAP_OTHER;
    }
    bwrap_complaints(&sandbox->bwrap, complaint, sizeof(complaint));
    machine_examine(&machine, sandbox->temp.path, &sandbox->plan.lowers);
    return diagnose(sandbox->call.command.items[0], complaint, &machine, err);
}

/* The init has failed. If that is because the mounter did, the mounter knows better why. */
static enum launch explain_failure(struct sandbox *sandbox, struct error *err)
{
    struct mounter_child *mounter = &sandbox->mounter;
    struct machine machine;

    if (mounter_child_is_well(mounter))
        return LAUNCH_FAILED;
    *err = mounter->why;
    if (mounter->state == MOUNTER_NO_OVERLAY) {
        machine_examine(&machine, sandbox->temp.path, &sandbox->plan.lowers);
        diagnose_overlay(mounter->why.text, &machine, err);
    }
    return mounter->state == MOUNTER_UNABLE ? LAUNCH_MOUNTS_REFUSED : LAUNCH_FAILED;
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

static bool await_proxy(struct sandbox *sandbox, const struct patience *patience, struct error *err)
{
    struct frame frame;

    error_set(err, "the proxy ended before it was ready");
    if (await(&sandbox->proxy.channel, &frame, patience, err) != AWAITED_CAME)
        return false;
    error_set(frame.type == PROXY_DONE ? &sandbox->enforcement.no_route : err, "%.*s",
              (int)MIN(frame.body.len, sizeof(err->text)), frame.body.data);
    return frame.type == PROXY_DONE;
}

static enum launch launch(struct sandbox *sandbox, enum self_exe_kind *kind, int interrupt,
                          struct error *err)
{
    struct frame frame;

    if (!start_bwrap(sandbox, kind, err))
        return LAUNCH_FAILED;
    /* The search for secrets runs while bwrap makes the namespaces. */
    if (!make_plan(sandbox, err) || !start_helpers(sandbox, err))
        return LAUNCH_FAILED;

    uint64_t most_ms = MIN(MAX(sandbox->policy->timeout, LEAST_PATIENCE_MS), MOST_PATIENCE_MS) +
                       PATIENCE_PER_ARGUMENT_MS * sandbox->call.command.count;
    AUTO_FD int bwrap = process_open(sandbox->bwrap.pid);
    const struct patience patience = {interrupt, bwrap, clock_after(clock_now(), most_ms)};

    /* While bwrap works, there is time to clear up after killed runs. */
    cgroups_sweep();
    enum awaited awaited = await(&sandbox->init, &frame, &patience, err);

    if (awaited == AWAITED_GAVE_UP)
        return LAUNCH_FAILED;
    if (awaited == AWAITED_DIED) {
        enum bwrap_failure cause = explain_death(sandbox, err);
        bool refused = (cause == BWRAP_EXEC_FAILED && *kind == SELF_EXE_PATH) ||
                       (cause == BWRAP_EXEC_DENIED && *kind != SELF_EXE_ORIGINAL);

        return refused ? LAUNCH_EXEC_REFUSED : LAUNCH_FAILED;
    }
    if (!take_ready(sandbox, &frame, err))
        return explain_failure(sandbox, err);
    if (sandbox->proxy.pid && !await_proxy(sandbox, &patience, err))
        return LAUNCH_FAILED;
    return LAUNCH_READY;
}

/* It tries again if the init or the mounts were refused in one way, or if a path has changed. */
static bool launch_with_retries(struct sandbox *sandbox, int interrupt, struct error *err)
{
    struct enforcement *given = &sandbox->enforcement;
    enum self_exe_kind kind = SELF_EXE_PATH;

    given->bwrap_mounts = !host_mounts_by_descriptor();
    error_set(&given->no_mounter, "mounts by descriptor need Linux 5.12");
    for (int attempt = 1;; attempt++) {
        enum launch how = launch(sandbox, &kind, interrupt, err);

        if (how == LAUNCH_READY)
            return true;
        kill_processes(sandbox);
        fd_close(&sandbox->bwrap.complaints);
        watchdog_free(&sandbox->watchdog);
        if (attempt == ATTEMPTS)
            return false;
        if (how == LAUNCH_EXEC_REFUSED) {
            kind = kind == SELF_EXE_PATH ? SELF_EXE_COPY : SELF_EXE_ORIGINAL;
        } else if (how == LAUNCH_MOUNTS_REFUSED && !given->bwrap_mounts) {
            given->bwrap_mounts = true;
            given->no_mounter = *err;
        } else if (sandbox->is_planned && plan_is_stale(&sandbox->plan)) {
            sandbox->is_planned = false;
        } else {
            return false;
        }
    }
}

/* What is there already does not count, so no job may start before that is known. */
static bool start_weigher(struct sandbox *sandbox, int interrupt, struct error *err)
{
    const struct patience patience = {interrupt, -1,
                                      clock_after(clock_now(), WEIGHING_PATIENCE_MS)};
    struct weigher_task task = {.mounts = &sandbox->plan.view.mounts,
                                .temp_path = sandbox->temp.path,
                                .cap = sandbox->policy->disk,
                                .proc = sandbox->watchdog.usage.procscan.proc};
    struct frame frame;

    if (task.cap == UNLIMITED)
        return true;
    if (!weigher_child_start(&sandbox->weigher, &task, err))
        return false;
    error_set(err, "--disk: the process that measures the files ended before it was ready");
    return await(&sandbox->weigher.channel, &frame, &patience, err) == AWAITED_CAME;
}

static bool start(struct sandbox *sandbox, int interrupt, struct error *err)
{
    sandbox->dev_null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (sandbox->dev_null < 0)
        return fail_errno(err, "/dev/null");
    if (machine_filter_kills())
        return fail(err, FILTER_CURE);
    if (!choose_enforcers(sandbox, err))
        return false;
    if (!launch_with_retries(sandbox, interrupt, err))
        return false;
    /* The init may have found more that this machine cannot give. */
    if (!check_strict(sandbox, err) || !start_weigher(sandbox, interrupt, err))
        return false;
    sandbox->watcher.task.guards_sockets = !(sandbox->policy->permit & PERMIT_MOUNTS) &&
                                           !(sandbox->plan.degraded & DEGRADED_UNIX_SOCKETS);
    if (sandbox->plan.setup.named)
        sandbox->ends_at = clock_after(clock_now(), sandbox->policy->lifetime);
    return true;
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
        .watcher.task = {policy, caller, &sandbox->plan.view, .started_at = clock_date()},
        .watchdog = {.cgroups = &sandbox->cgroups, .usage.procscan.proc = -1},
        .ends_at = NEVER,
        .dev_null = -1,
    };
    cgroups_init(&sandbox->cgroups);
    channel_init(&sandbox->init, -1);
    channel_init(&sandbox->mounter.channel, -1);
    channel_init(&sandbox->proxy.channel, -1);
    channel_init(&sandbox->watcher.channel, -1);
    channel_init(&sandbox->weigher.channel, -1);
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

void sandbox_add_job(struct sandbox *sandbox, struct job *job, struct job_request *request,
                     int input, struct output_sink sink)
{
    struct error err;

    *job = (struct job){.id = ++sandbox->last_id,
                        .init = &sandbox->init,
                        .sink = sink,
                        .keeps_leftovers = sandbox->plan.setup.named,
                        .weight = sandbox->weigher.pid ? WEIGHT_WANTED : WEIGHT_KNOWN,
                        .result.enforcer = sandbox->enforcement.memory,
                        .result.degraded = sandbox->enforcement.degraded,
                        .next = sandbox->jobs};
    sandbox->jobs = job;

    int watcher =
        request->command.watched ? watcher_child_add(&sandbox->watcher, job->id, &err) : -1;

    if (!job_start(job, request, input, watcher, &err))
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

    if (!init_decode(frame, &message) ||
        (message.type != INIT_STARTED && message.type != INIT_REAPED))
        return false;

    struct job *job = job_find(sandbox->jobs, message.job);

    if (!job)
        return true;
    bool had_ended = job->reaped.ended_at;

    job_take_message(job, &message, &fds);
    /* A limit that it passed since the last sample may be why it ended. */
    if (job->pid && job->reaped.ended_at && job->state != JOB_DONE &&
        (!had_ended || job->reaped.all || job->options.cpu_time != UNLIMITED))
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

    /* A refusal is told before the command sees it, so all of an ended job's are here. */
    bool catch_up = loop_ready(loop, sandbox->init.fd, POLLIN);

    proxy_child_step(&sandbox->proxy, loop, catch_up, sandbox->jobs);
    watcher_child_step(&sandbox->watcher, loop, catch_up, &sandbox->proxy, sandbox->jobs);
    if (sandbox->lost || (sane && !sandbox->init.ended))
        return;
    if (!mounter_child_is_well(&sandbox->mounter))
        why = sandbox->mounter.why;
    else if (sandbox->init.cause)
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
    } else if (sandbox->weigher.is_over) {
        sandbox_stop(sandbox, "its files passed --disk, or could no longer be measured");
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
        channel_watch(&sandbox->watcher.channel, &loop, true);
        watchdog_watch(&sandbox->watchdog, &loop);
        weigher_child_watch(&sandbox->weigher, sandbox->jobs, &loop);
        mounter_child_watch(&sandbox->mounter, &loop);
        FOR_EACH_JOB (job, sandbox->jobs)
            job_watch(job, &loop);
        loop_wake_at(&loop, sandbox->ends_at);

        loop_wait(&loop);

        FOR_EACH_JOB (job, sandbox->jobs)
            job_read_output(job, &loop, sandbox->dev_null);
        step_init(sandbox, &loop);
        if (!mounter_child_step(&sandbox->mounter, &loop))
            lose(sandbox, sandbox->mounter.why.text);
        watchdog_step(&sandbox->watchdog, sandbox->jobs, &loop);
        weigher_child_step(&sandbox->weigher, sandbox->jobs, &loop);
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

    weigher_child_end(&sandbox->weigher);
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
    bwrap_call_free(&sandbox->call);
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
