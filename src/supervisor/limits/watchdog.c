#include "supervisor/limits/watchdog.h"

#include <sys/sysinfo.h>

/* How fast fresh pages can be touched: about 3 GiB/s on one core, and 8 on many. */
#define CORE_FILL_BYTES_PER_US (3 * KIB)
#define MOST_FILL_BYTES_PER_US (8 * KIB)
#define FORK_US 20
#define SHORTEST_SLEEP_US UINT64_C(1000)
#define LONGEST_SLEEP_US UINT64_C(100000)
#define FIRST_SAMPLE_US 20000
/* After a sample that only feeds the result, sleep this many times as long as it took. */
#define IDLE_PER_SAMPLE 50

/* get_nprocs reads a file, so it is called only once, and only in runs that need it. */
static uint64_t cores(void)
{
    static int count;

    if (count == 0)
        count = get_nprocs();
    return (uint64_t)MAX(count, 1);
}

/* The id under which a job's processes are scanned. A one-shot sandbox gives them none. */
static uint64_t scan_id(const struct watchdog *watchdog, const struct job *job)
{
    return watchdog->named ? job->id : 0;
}

/* A slow measurement gives up at this instant, so that it makes no job's timeout late. */
static uint64_t first_deadline(const struct job *jobs)
{
    uint64_t first = NEVER, now = clock_now();

    FOR_EACH_JOB (job, jobs)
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
    uint64_t counted = job->reaped.cpu_us;

    if (!job->reaped.all)
        counted += usage_of_job(&watchdog->usage, scan_id(watchdog, job)).cpu_us;
    uint64_t in_cgroup = excess(cgroups_cpu_us(watchdog->cgroups), watchdog->cpu_before);

    return MAX(counted, in_cgroup);
}

static void record_memory(const struct watchdog *watchdog, struct job *jobs)
{
    FOR_EACH_JOB (job, jobs) {
        job->earlier_memory = job->memory;
        job->memory = watchdog->named ? usage_of_job(&watchdog->usage, job->id).memory
                                      : watchdog->usage.least;
        if (job->state != JOB_DONE)
            job->result.peak_memory = MAX(job->result.peak_memory, job->memory);
    }
}

static void kill_now(const struct watchdog *watchdog, struct job *job, enum status status,
                     uint64_t limit)
{
    procscan_kill(&watchdog->usage.procscan, scan_id(watchdog, job));
    job_kill(job, status, limit);
}

/* Leaves out killed jobs: their memory will soon be free, and no other job should die for it. */
static uint64_t memory_of_survivors(const struct watchdog *watchdog, const struct job *jobs)
{
    uint64_t used = watchdog->usage.least;

    FOR_EACH_JOB (job, jobs)
        if (job->killed && watchdog->named)
            used = excess(used, usage_of_job(&watchdog->usage, job->id).memory);
    return used;
}

/* If the kernel has killed a process, its memory may be gone, so the previous sample counts too. */
static void kill_largest_job(struct watchdog *watchdog, struct job *jobs, bool by_kernel)
{
    struct job *largest = NULL;
    uint64_t most = 0;

    FOR_EACH_JOB (job, jobs) {
        uint64_t size = by_kernel ? MAX(job->memory, job->earlier_memory) : job->memory;

        if (job->state == JOB_DONE && job->reaped.all)
            continue;
        if (job->killed && watchdog->named && !by_kernel)
            continue;
        if (!largest || size > most) {
            largest = job;
            most = size;
        }
    }
    if (largest)
        kill_now(watchdog, largest, STATUS_MEMORY, watchdog->memory);
    if (largest && by_kernel && !watchdog->named)
        largest->result.peak_memory = MAX(largest->result.peak_memory, watchdog->memory);
    /* Files outlive their writer. Once they nearly fill the cap, no job has room to run. */
    watchdog->files_too_large =
        watchdog->named && watchdog->usage.file_bytes >= watchdog->memory - watchdog->memory / 16;
    for (struct job *job = jobs; job && watchdog->files_too_large; job = job->next)
        job_kill(job, STATUS_MEMORY, watchdog->memory);
}

static uint64_t time_to_fill(const struct watchdog *watchdog, uint64_t used)
{
    return excess(watchdog->memory, used) /
           MIN(cores() * CORE_FILL_BYTES_PER_US, MOST_FILL_BYTES_PER_US);
}

/* How long memory may go unsampled. */
static uint64_t memory_safe_us(const struct watchdog *watchdog)
{
    if (!watchdog->guards_memory)
        return NEVER;
    return time_to_fill(watchdog, usage_estimate(&watchdog->usage));
}

/* Copy-on-write uses memory without changing the cheap range, so an exact measure expires. */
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
    if (memory_of_survivors(watchdog, jobs) <= watchdog->memory)
        return false;
    /* When a process ends during a pass, its pages can be counted twice. So measure again. */
    usage_read(usage, true, first_deadline(jobs));
    if (usage->most > watchdog->memory && (usage->least <= watchdog->memory || watchdog->named))
        usage_refine(usage, first_deadline(jobs));
    return memory_of_survivors(watchdog, jobs) > watchdog->memory;
}

/* Measures exactly for the result's sake, if the peak may be well above what is recorded. */
static void refine_for_peak(struct watchdog *watchdog, const struct job *jobs)
{
    struct usage *usage = &watchdog->usage;
    bool wanted = false;

    FOR_EACH_JOB (job, jobs)
        wanted |=
            job->options.measure && job->state != JOB_DONE && usage->most > job->result.peak_memory;
    if (wanted && excess(usage->most, usage->least) > MAX(usage->least / 16, 4 * MIB) &&
        clock_now() - usage->exact.at >=
            MAX(IDLE_PER_SAMPLE * usage->exact.cost_us, LONGEST_SLEEP_US / 2))
        usage_refine(usage, first_deadline(jobs));
}

/* Each of these enforces one limit, and returns how long it may safely go unwatched. */

static uint64_t guard_memory(struct watchdog *watchdog, struct job *jobs)
{
    bool over = watchdog->guards_memory && is_over_memory(watchdog, jobs);

    if (!over)
        refine_for_peak(watchdog, jobs);
    record_memory(watchdog, jobs);
    if (over)
        kill_largest_job(watchdog, jobs, false);
    return memory_safe_us(watchdog);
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
    FOR_EACH_JOB (job, jobs) {
        uint64_t threads =
            job->killed ? 0 : usage_of_job(&watchdog->usage, scan_id(watchdog, job)).threads;

        total += threads;
        if (threads > most) {
            largest = job;
            most = threads;
        }
    }
    if (largest && total > watchdog->procs)
        kill_now(watchdog, largest, STATUS_PROCS, watchdog->procs);
    return MAX(excess(watchdog->procs, total) * FORK_US, 10 * SHORTEST_SLEEP_US);
}

static void sample(struct watchdog *watchdog, struct job *jobs)
{
    uint64_t cpu = clock_cpu();

    usage_read(&watchdog->usage, false, first_deadline(jobs));
    uint64_t cost = clock_cpu() - cpu, sleep_us = guard_memory(watchdog, jobs);
    uint64_t procs_safe_us = guard_procs(watchdog, jobs);

    sleep_us = MIN(sleep_us, procs_safe_us);
    FOR_EACH_JOB (job, jobs) {
        uint64_t safe_us = job->state == JOB_DONE ? NEVER : guard_cpu(watchdog, job);

        sleep_us = MIN(sleep_us, safe_us);
    }
    sleep_us = sleep_us == NEVER ? MAX(LONGEST_SLEEP_US, IDLE_PER_SAMPLE * cost)
                                 : MIN(sleep_us, LONGEST_SLEEP_US);
    watchdog->next_at = clock_now() + MAX(sleep_us, MAX(cost, SHORTEST_SLEEP_US));
}

static void check_cgroup_alarm(struct watchdog *watchdog, struct job *jobs)
{
    if (!cgroups_out_of_memory(watchdog->cgroups))
        return;
    usage_read(&watchdog->usage, true, first_deadline(jobs));
    if (watchdog->named)
        usage_refine(&watchdog->usage, first_deadline(jobs));
    record_memory(watchdog, jobs);
    kill_largest_job(watchdog, jobs, true);
}

void watchdog_start(struct watchdog *watchdog, struct fd_list *usage_fds)
{
    usage_init(&watchdog->usage, usage_fds, watchdog->named);
    watchdog->cpu_before = cgroups_cpu_us(watchdog->cgroups);
    watchdog->next_at = NEVER;
}

void watchdog_notice(struct watchdog *watchdog)
{
    uint64_t sleep_us = memory_safe_us(watchdog);

    watchdog->next_at = MIN(watchdog->next_at,
                            clock_now() + MAX(MIN(sleep_us, FIRST_SAMPLE_US), SHORTEST_SLEEP_US));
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
        check_cgroup_alarm(watchdog, jobs);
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
    check_cgroup_alarm(watchdog, jobs);
    if (watchdog->guards_memory || ended->options.measure || ended->options.cpu_time != UNLIMITED)
        sample(watchdog, jobs);
}

void watchdog_free(struct watchdog *watchdog)
{
    usage_free(&watchdog->usage);
}
