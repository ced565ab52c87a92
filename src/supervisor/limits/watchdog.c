#include "supervisor/limits/watchdog.h"

#include <sys/sysinfo.h>

/* How fast fresh pages can be touched: about 3 GiB/s on one core, and 8 on many. */
#define CORE_FILL_BYTES_PER_US (3 * KIB)
#define MOST_FILL_BYTES_PER_US (8 * KIB)
#define FORK_US 20
#define SHORTEST_NAP_US UINT64_C(1000)
#define LONGEST_NAP_US UINT64_C(100000)
#define FIRST_LOOK_US 20000
/* Samples that only feed the result take at most one part in this many of a core. */
#define ACCOUNTING_THRIFT 50

/* Asking reads a file, and most runs never need to know. */
static uint64_t cores(void)
{
    static int count;

    if (count == 0)
        count = get_nprocs();
    return (uint64_t)MAX(count, 1);
}

static uint64_t mark(const struct watchdog *watchdog, const struct job *job)
{
    return watchdog->shared ? job->id : 0;
}

/* A slow measurement must not make a timeout late. */
static uint64_t first_deadline(const struct job *jobs)
{
    uint64_t first = NEVER, now = clock_now();

    for (const struct job *job = jobs; job; job = job->next)
        if (job_deadline(job) > now)
            first = MIN(first, job_deadline(job));
    return first;
}

static bool wants_samples(const struct watchdog *watchdog, const struct job *job)
{
    if (job->reaped.all)
        return false;
    return watchdog->guards_memory || watchdog->procs != UNLIMITED ||
           (job->state != JOB_DONE && (job->options.measure || job->options.cpu_time != UNLIMITED));
}

static uint64_t cpu_used_us(const struct watchdog *watchdog, const struct job *job)
{
    uint64_t counted =
        job->reaped.cpu_us +
        (job->reaped.all ? 0 : usage_job_cpu_us(&watchdog->usage, mark(watchdog, job)));
    uint64_t grouped = cgroups_cpu_us(watchdog->cgroups);

    return MAX(counted, grouped - MIN(grouped, watchdog->cpu_before));
}

static void account(const struct watchdog *watchdog, struct job *jobs)
{
    for (struct job *job = jobs; job; job = job->next) {
        job->earlier_memory = job->memory;
        job->memory =
            watchdog->shared ? usage_job_memory(&watchdog->usage, job->id) : watchdog->usage.least;
        if (job->state != JOB_DONE)
            job->result.peak_memory = MAX(job->result.peak_memory, job->memory);
    }
}

static void condemn(const struct watchdog *watchdog, struct job *job, enum status status,
                    uint64_t limit)
{
    procscan_kill(&watchdog->usage.procscan, mark(watchdog, job));
    job_kill(job, status, limit);
}

/* What is being killed already will soon be free, and must not cost a second job its life. */
static uint64_t beyond_the_dying(const struct watchdog *watchdog, const struct job *jobs)
{
    uint64_t used = watchdog->usage.least;

    for (const struct job *job = jobs; job; job = job->next)
        if (job->killed && watchdog->shared)
            used -= MIN(used, usage_job_memory(&watchdog->usage, job->id));
    return used;
}

/* After a kill by the kernel its victim may be gone, so the sample before counts too. */
static void blame_for_memory(struct watchdog *watchdog, struct job *jobs, bool by_kernel)
{
    struct job *largest = NULL;
    uint64_t most = 0;

    for (struct job *job = jobs; job; job = job->next) {
        uint64_t size = by_kernel ? MAX(job->memory, job->earlier_memory) : job->memory;

        if ((!largest || size > most) && !(job->state == JOB_DONE && job->reaped.all) &&
            (by_kernel || !job->killed || !watchdog->shared)) {
            largest = job;
            most = size;
        }
    }
    if (largest)
        condemn(watchdog, largest, STATUS_MEMORY, watchdog->memory);
    if (largest && by_kernel && !watchdog->shared)
        largest->result.peak_memory = MAX(largest->result.peak_memory, watchdog->memory);
    /* The writer is stopped a little short of the cap, which leaves no room for any other job. */
    watchdog->files_too_large =
        watchdog->shared && watchdog->usage.file_bytes >= watchdog->memory - watchdog->memory / 16;
    for (struct job *job = jobs; job && watchdog->files_too_large; job = job->next)
        job_kill(job, STATUS_MEMORY, watchdog->memory);
}

static uint64_t time_to_fill(const struct watchdog *watchdog, uint64_t used)
{
    return (watchdog->memory - MIN(watchdog->memory, used)) /
           MIN(cores() * CORE_FILL_BYTES_PER_US, MOST_FILL_BYTES_PER_US);
}

/* Copy-on-write uses memory without changing the cheap figures, so an exact one also ages. */
static bool exact_is_due(const struct watchdog *watchdog)
{
    const struct usage *usage = &watchdog->usage;
    uint64_t age = clock_now() - usage->exact.at;

    if (usage_estimate(usage) > watchdog->memory)
        return age >= usage->exact.cost_us;
    return age >= MAX(time_to_fill(watchdog, usage->exact.bytes), 4 * usage->exact.cost_us);
}

static bool is_over_memory(struct watchdog *watchdog, const struct job *jobs)
{
    struct usage *usage = &watchdog->usage;

    if (usage->least <= watchdog->memory && usage->most > watchdog->memory &&
        exact_is_due(watchdog))
        usage_refine(usage, first_deadline(jobs));
    if (beyond_the_dying(watchdog, jobs) <= watchdog->memory)
        return false;
    /* A pass takes time, in which shares shift as processes end. Only a second one convicts. */
    usage_read(usage, true, first_deadline(jobs));
    if (usage->most > watchdog->memory && (usage->least <= watchdog->memory || watchdog->shared))
        usage_refine(usage, first_deadline(jobs));
    return beyond_the_dying(watchdog, jobs) > watchdog->memory;
}

/* For the result alone: worth its cost only if the peak may be higher than is known. */
static void refine_for_peak(struct watchdog *watchdog, const struct job *jobs)
{
    struct usage *usage = &watchdog->usage;
    bool wanted = false;

    for (const struct job *job = jobs; job; job = job->next)
        wanted = wanted || (job->options.measure && job->state != JOB_DONE &&
                            usage->most > job->result.peak_memory);
    if (wanted && usage->most - MIN(usage->most, usage->least) > MAX(usage->least / 16, 4 * MIB) &&
        clock_now() - usage->exact.at >=
            MAX(ACCOUNTING_THRIFT * usage->exact.cost_us, LONGEST_NAP_US / 2))
        usage_refine(usage, first_deadline(jobs));
}

/* Each of these enforces one limit, and returns how long it may safely go unwatched. */

static uint64_t guard_memory(struct watchdog *watchdog, struct job *jobs)
{
    bool over = watchdog->guards_memory && is_over_memory(watchdog, jobs);

    if (!over)
        refine_for_peak(watchdog, jobs);
    account(watchdog, jobs);
    if (over)
        blame_for_memory(watchdog, jobs, false);
    return watchdog->guards_memory ? time_to_fill(watchdog, usage_estimate(&watchdog->usage))
                                   : NEVER;
}

static uint64_t guard_cpu(struct watchdog *watchdog, struct job *job)
{
    uint64_t limit = clock_after(0, job->options.cpu_time), used = cpu_used_us(watchdog, job);

    /* A child that is reaped during a pass can be counted twice, in that pass alone. */
    if (used > limit && job->result.status == STATUS_RUNNING) {
        procscan_update(&watchdog->usage.procscan, true);
        used = cpu_used_us(watchdog, job);
    }
    job->sampled_cpu_us = used;
    if (used > limit)
        job_end(job, STATUS_CPU, job->options.cpu_time);
    return limit == NEVER || used > limit ? NEVER : (limit - used) / cores();
}

static uint64_t guard_procs(const struct watchdog *watchdog, struct job *jobs)
{
    struct job *largest = NULL;
    uint64_t total = 0, most = 0;

    if (watchdog->procs == UNLIMITED)
        return NEVER;
    for (struct job *job = jobs; job; job = job->next) {
        uint64_t threads =
            job->killed ? 0 : usage_job_threads(&watchdog->usage, mark(watchdog, job));

        total += threads;
        if (threads > most) {
            largest = job;
            most = threads;
        }
    }
    if (largest && total > watchdog->procs)
        condemn(watchdog, largest, STATUS_PROCS, watchdog->procs);
    return MAX((watchdog->procs - MIN(watchdog->procs, total)) * FORK_US, 10 * SHORTEST_NAP_US);
}

static void sample(struct watchdog *watchdog, struct job *jobs)
{
    uint64_t cpu = clock_cpu();

    usage_read(&watchdog->usage, false, first_deadline(jobs));
    uint64_t cost = clock_cpu() - cpu, nap = guard_memory(watchdog, jobs);

    nap = MIN(nap, guard_procs(watchdog, jobs));
    for (struct job *job = jobs; job; job = job->next) {
        uint64_t safe = job->state == JOB_DONE ? NEVER : guard_cpu(watchdog, job);

        nap = MIN(nap, safe);
    }
    nap = nap == NEVER ? MAX(LONGEST_NAP_US, ACCOUNTING_THRIFT * cost) : MIN(nap, LONGEST_NAP_US);
    watchdog->next_at = clock_now() + MAX(nap, MAX(cost, SHORTEST_NAP_US));
}

static void heed_kernel(struct watchdog *watchdog, struct job *jobs)
{
    if (!cgroups_out_of_memory(watchdog->cgroups))
        return;
    usage_read(&watchdog->usage, true, first_deadline(jobs));
    if (watchdog->shared)
        usage_refine(&watchdog->usage, first_deadline(jobs));
    account(watchdog, jobs);
    blame_for_memory(watchdog, jobs, true);
}

void watchdog_start(struct watchdog *watchdog, struct fd_list *usage_fds)
{
    usage_init(&watchdog->usage, usage_fds, watchdog->shared);
    watchdog->cpu_before = cgroups_cpu_us(watchdog->cgroups);
    watchdog->next_at = NEVER;
}

void watchdog_notice(struct watchdog *watchdog)
{
    uint64_t nap =
        watchdog->guards_memory ? time_to_fill(watchdog, usage_estimate(&watchdog->usage)) : NEVER;

    watchdog->next_at =
        MIN(watchdog->next_at, clock_now() + MAX(MIN(nap, FIRST_LOOK_US), SHORTEST_NAP_US));
}

void watchdog_watch(const struct watchdog *watchdog, struct loop *loop)
{
    loop_watch(loop, watchdog->cgroups->alarm, cgroups_alarm_events(watchdog->cgroups));
    loop_wake_at(loop, watchdog->next_at);
}

void watchdog_step(struct watchdog *watchdog, struct job *jobs, const struct loop *loop)
{
    const struct job *job = jobs;

    if (loop_ready(loop, watchdog->cgroups->alarm, cgroups_alarm_events(watchdog->cgroups)))
        heed_kernel(watchdog, jobs);
    if (loop->now < watchdog->next_at)
        return;
    while (job && !wants_samples(watchdog, job))
        job = job->next;
    watchdog->next_at = NEVER;
    if (job)
        sample(watchdog, jobs);
}

void watchdog_last_look(struct watchdog *watchdog, struct job *jobs, const struct job *ended)
{
    heed_kernel(watchdog, jobs);
    if (watchdog->guards_memory || ended->options.measure || ended->options.cpu_time != UNLIMITED)
        sample(watchdog, jobs);
}

void watchdog_free(struct watchdog *watchdog)
{
    usage_free(&watchdog->usage);
}
