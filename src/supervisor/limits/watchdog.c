#include "supervisor/limits/watchdog.h"

#include "base/alloc.h"

#include <sys/sysinfo.h>

/* How fast fresh pages can be touched on many cores: about 8 GiB/s. */
#define MOST_FILL_BYTES_PER_US (8 * KIB)
#define FORK_US 20
#define SHORTEST_SLEEP_US UINT64_C(1000)
#define LONGEST_SLEEP_US UINT64_C(100000)
#define FIRST_SAMPLE_US 20000
/* After a sample that only feeds the result, sleep this many times as long as it took. */
#define IDLE_PER_SAMPLE 50
/* A count that nothing has put in doubt is repeated after this many times as long as it took. */
#define IDLE_PER_COUNT 400
/* For how long samples may fail before the jobs that need them are ended. */
#define BLIND_US 200000
/* When a count stalls, the cheap reading decides after the first, and we give up at the second. */
#define STALLED_US 250000
#define STUCK_US 5000000
#define SLOWEST_COUNT_BYTES_PER_US (32 * KIB)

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

static bool needs_samples(const struct watchdog *watchdog, const struct job *job)
{
    return watchdog->guards_memory || watchdog->procs != UNLIMITED ||
           (job->state != JOB_DONE && job->options.cpu_time != UNLIMITED);
}

static bool wants_samples(const struct watchdog *watchdog, const struct job *job)
{
    if (job->reaped.all)
        return false;
    return needs_samples(watchdog, job) || (job->state != JOB_DONE && job->options.measure);
}

static uint64_t cpu_used_us(const struct watchdog *watchdog, const struct job *job)
{
    uint64_t counted = job->reaped.cpu_us;

    if (!job->reaped.all)
        counted += usage_of_job(&watchdog->usage, scan_id(watchdog, job)).cpu_us;
    uint64_t in_cgroup = excess(cgroups_cpu_us(watchdog->cgroups), watchdog->cpu_before);

    return MAX(counted, in_cgroup);
}

/* The kernel may kill it before the next sample, so its name is taken now. */
static void record_largest(const struct watchdog *watchdog, struct job *job)
{
    const struct procscan *scan = &watchdog->usage.procscan;

    for (size_t i = 0; i < scan->count; i++) {
        const struct process *process = &scan->items[i];
        uint64_t bytes = process->anonymous + process->shared;

        if (process->job != scan_id(watchdog, job) || bytes <= job->largest_bytes)
            continue;
        job->largest_bytes = bytes;
        free(job->result.largest);
        job->result.largest = xstrdup(process->name);
    }
}

static void record_memory(const struct watchdog *watchdog, struct job *jobs)
{
    FOR_EACH_JOB (job, jobs) {
        struct job_usage used = usage_of_job(&watchdog->usage, watchdog->named ? job->id : ANY_JOB);

        record_largest(watchdog, job);
        /* A killed job keeps its size, since the kernel may sound again while it dies. */
        job->earlier_memory = MAX(job->memory, job->killed ? job->earlier_memory : 0);
        job->memory = MAX(used.least, used.counted);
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

/* A limit that cannot be watched would not hold, so the job ends as sbxrun's own failure. */
static void kill_unwatched(const struct watchdog *watchdog, struct job *job, const char *cause)
{
    struct error why;

    error_set(&why, "cannot measure what the command uses, so its limits would not hold: %s",
              cause);
    procscan_kill(&watchdog->usage.procscan, scan_id(watchdog, job));
    job_fail(job, why.text);
}

/* Leaves out killed jobs: their memory will soon be free, and no other job should die for it. */
static struct job_usage usage_of_survivors(const struct watchdog *watchdog, const struct job *jobs)
{
    struct job_usage used = usage_of_job(&watchdog->usage, ANY_JOB);

    FOR_EACH_JOB (job, jobs) {
        if (!job->killed || !watchdog->named)
            continue;
        struct job_usage dying = usage_of_job(&watchdog->usage, job->id);

        used.least = excess(used.least, dying.least);
        used.counted = excess(used.counted, dying.counted);
    }
    return used;
}

/* If the kernel has killed a process, its memory may be gone, so what the job had counts too. */
static uint64_t size_before_kill(const struct job *job)
{
    bool just_ended = job->reaped.ended_at && job->state != JOB_DONE;

    return MAX(MAX(job->memory, job->earlier_memory), just_ended ? job->reaped.largest_rss : 0);
}

/*
 * Jobs that fill the cap together hold one share each on average. If none was seen with even a
 * quarter of one, the kernel's victim is gone, and only its job's end will show its size.
 */
static bool put_off_blame(const struct watchdog *watchdog, struct job *jobs, uint64_t most,
                          uint64_t candidates)
{
    uint64_t share = excess(watchdog->memory, watchdog->usage.shmem.file_bytes) / candidates;

    if (candidates == 1 || most >= share / 4)
        return false;
    FOR_EACH_JOB (job, jobs)
        job->blamed_from = share / 4;
    return true;
}

static void kill_largest_job(struct watchdog *watchdog, struct job *jobs, bool by_kernel)
{
    struct job *largest = NULL;
    uint64_t most = 0, candidates = 0;

    FOR_EACH_JOB (job, jobs) {
        uint64_t size = by_kernel ? size_before_kill(job) : job->memory;

        if (job->state == JOB_DONE && job->reaped.all)
            continue;
        if (job->killed && watchdog->named && !by_kernel)
            continue;
        candidates++;
        if (!largest || size > most) {
            largest = job;
            most = size;
        }
    }
    if (largest && !(by_kernel && put_off_blame(watchdog, jobs, most, candidates)))
        kill_now(watchdog, largest, STATUS_MEMORY, watchdog->memory);
    if (largest && by_kernel && !watchdog->named)
        largest->result.peak_memory = MAX(largest->result.peak_memory, watchdog->memory);
    /* Files outlive their writer. Once they nearly fill the cap, no job has room to run. */
    watchdog->files_too_large = watchdog->named && watchdog->usage.shmem.file_bytes >=
                                                       watchdog->memory - watchdog->memory / 16;
    for (struct job *job = jobs; job && watchdog->files_too_large; job = job->next)
        job_kill(job, STATUS_MEMORY, watchdog->memory);
}

/* How long memory may go unsampled. */
static uint64_t memory_safe_us(const struct watchdog *watchdog)
{
    if (!watchdog->guards_memory)
        return NEVER;
    uint64_t room = excess(watchdog->memory, usage_estimate(&watchdog->usage));

    /* An idle sandbox gets some slack, or one that rests near its cap would be costly to watch. */
    if (watchdog->usage.quiet && !watchdog->usage.counting)
        room += watchdog->memory / 8;
    return room / MIN(cores() * CORE_FILL_BYTES_PER_US, MOST_FILL_BYTES_PER_US);
}

/* A gain large enough to have a process counted again, ahead of the rest. */
static uint64_t urgent_bytes(const struct watchdog *watchdog)
{
    return watchdog->memory / 32;
}

static bool cap_needs_count(const struct watchdog *watchdog)
{
    const struct usage *usage = &watchdog->usage;
    /* Forks during a count take shares that it misses. And the kernel can copy with no fault. */
    uint64_t rests = usage->largest_newcomer > urgent_bytes(watchdog) ? 4 : IDLE_PER_COUNT;

    if (!watchdog->guards_memory || usage->most <= watchdog->memory)
        return false;
    return usage_estimate(usage) > watchdog->memory ||
           clock_now() - usage->exact.at >= MAX(rests * usage->exact.cost_us, LONGEST_SLEEP_US);
}

/* Whether the peak may be well above what a result has recorded. */
static bool peak_needs_count(const struct watchdog *watchdog, const struct job *jobs)
{
    const struct usage *usage = &watchdog->usage;
    uint64_t least = usage_of_job(usage, ANY_JOB).least;
    uint64_t estimate = usage_estimate(usage);
    bool wanted = false;

    FOR_EACH_JOB (job, jobs)
        wanted |= job->options.measure && job->state != JOB_DONE &&
                  excess(estimate, job->result.peak_memory) > MIB;
    return wanted && excess(usage->most, least) > MAX(least / 16, 4 * MIB) &&
           clock_now() - usage->exact.at >=
               MAX(IDLE_PER_SAMPLE * usage->exact.cost_us, LONGEST_SLEEP_US / 2);
}

static bool count_has_stalled(const struct usage *usage, uint64_t patience_us)
{
    return usage->waited_us >= patience_us + usage->most / SLOWEST_COUNT_BYTES_PER_US;
}

/*
 * Pages that pass from one process to another during a count can be counted twice. So the cheap
 * reading or a second count must agree.
 */
static bool is_over_memory(struct watchdog *watchdog, const struct job *jobs)
{
    struct usage *usage = &watchdog->usage;
    struct job_usage used = usage_of_survivors(watchdog, jobs);

    if (used.counted <= watchdog->memory)
        return used.least > watchdog->memory && count_has_stalled(usage, STALLED_US);
    /* What is known of memfds may be a second old. */
    if (usage->shmem.memfds.count > 0 && usage_read(usage, true))
        used = usage_of_survivors(watchdog, jobs);
    if (used.counted <= watchdog->memory)
        return false;
    if (used.least > watchdog->memory || watchdog->confirming)
        return true;
    usage_begin_count(usage);
    watchdog->confirming = true;
    return false;
}

/* Each of these enforces one limit, and returns how long it may safely go unwatched. */

static uint64_t guard_memory(struct watchdog *watchdog, struct job *jobs)
{
    struct usage *usage = &watchdog->usage;
    bool over = watchdog->guards_memory && is_over_memory(watchdog, jobs);

    record_memory(watchdog, jobs);
    if (over) {
        kill_largest_job(watchdog, jobs, false);
        usage_drop_count(usage);
    } else if (usage->most > watchdog->memory && watchdog->guards_memory &&
               count_has_stalled(usage, STUCK_US)) {
        FOR_EACH_JOB (job, jobs)
            kill_unwatched(watchdog, job, "its pages could not be counted in time");
        usage_drop_count(usage);
    } else if (!usage->counting &&
               (cap_needs_count(watchdog) || peak_needs_count(watchdog, jobs))) {
        watchdog->confirming = false;
        usage_begin_count(usage);
    }
    usage_continue_count(usage, urgent_bytes(watchdog));
    return memory_safe_us(watchdog);
}

static uint64_t guard_cpu(struct watchdog *watchdog, struct job *job)
{
    uint64_t limit = clock_after(0, job->options.cpu_time), used = cpu_used_us(watchdog, job);

    /* A child that is reaped during a pass can be counted twice, in that pass alone. */
    if (used > limit && job->result.status == STATUS_RUNNING && usage_read(&watchdog->usage, true))
        used = cpu_used_us(watchdog, job);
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

/* `failure` is the errno of what this sample could not read, or 0. */
static uint64_t guard_sight(struct watchdog *watchdog, struct job *jobs, int failure)
{
    if (failure == 0) {
        watchdog->blind_since = 0;
        return NEVER;
    }
    if (watchdog->blind_since == 0)
        watchdog->blind_since = clock_now();
    FOR_EACH_JOB (job, jobs)
        if (needs_samples(watchdog, job) && clock_now() - watchdog->blind_since >= BLIND_US)
            kill_unwatched(watchdog, job, strerror(failure));
    return 10 * SHORTEST_SLEEP_US;
}

static void sample(struct watchdog *watchdog, struct job *jobs)
{
    uint64_t cpu = clock_cpu();
    int failure = usage_read(&watchdog->usage, false) ? 0 : errno;
    uint64_t cost = clock_cpu() - cpu, sleep_us = guard_memory(watchdog, jobs);
    uint64_t procs_safe_us = guard_procs(watchdog, jobs);

    sleep_us = MIN(sleep_us, procs_safe_us);
    FOR_EACH_JOB (job, jobs) {
        uint64_t safe_us = job->state == JOB_DONE ? NEVER : guard_cpu(watchdog, job);

        sleep_us = MIN(sleep_us, safe_us);
    }
    uint64_t retry_us = guard_sight(watchdog, jobs, failure ? failure : watchdog->cgroups->failure);

    watchdog->cgroups->failure = 0;
    sleep_us = MIN(sleep_us, retry_us);
    sleep_us = sleep_us == NEVER ? MAX(LONGEST_SLEEP_US, IDLE_PER_SAMPLE * cost)
                                 : MIN(sleep_us, LONGEST_SLEEP_US);
    watchdog->next_at = clock_now() + MAX(sleep_us, MAX(cost, SHORTEST_SLEEP_US));
}

static void check_cgroup_alarm(struct watchdog *watchdog, struct job *jobs)
{
    watchdog->cgroups->failure = 0;
    if (!cgroups_out_of_memory(watchdog->cgroups)) {
        /* The cap still holds, but the kernel's kill could pass for the command's own ending. */
        for (struct job *job = jobs; job && watchdog->cgroups->failure; job = job->next)
            kill_unwatched(watchdog, job, strerror(watchdog->cgroups->failure));
        return;
    }
    /* If this fails, the last sample picks the job. */
    usage_read(&watchdog->usage, true);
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
    loop_watch(loop, pss_fd(watchdog->usage.batch), POLLIN);
    loop_wake_at(loop, watchdog->next_at);
}

void watchdog_step(struct watchdog *watchdog, struct job *jobs, const struct loop *loop)
{
    const struct job *job = jobs;

    if (loop_ready(loop, watchdog->cgroups->alarm, cgroups_alarm_events(watchdog->cgroups)))
        check_cgroup_alarm(watchdog, jobs);
    if (loop->now < watchdog->next_at && !pss_result(watchdog->usage.batch))
        return;
    while (job && !wants_samples(watchdog, job))
        job = job->next;
    watchdog->next_at = NEVER;
    if (job)
        sample(watchdog, jobs);
    else
        usage_drop_count(&watchdog->usage);
}

void watchdog_last_look(struct watchdog *watchdog, struct job *jobs, struct job *ended)
{
    check_cgroup_alarm(watchdog, jobs);
    if (ended->blamed_from && ended->reaped.largest_rss >= ended->blamed_from)
        kill_now(watchdog, ended, STATUS_MEMORY, watchdog->memory);
    if (watchdog->guards_memory || ended->options.measure || ended->options.cpu_time != UNLIMITED)
        sample(watchdog, jobs);
}

void watchdog_free(struct watchdog *watchdog)
{
    usage_free(&watchdog->usage);
}
