#include "supervisor/limits/usage.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "proto/init.h"

#include <unistd.h>

/* Readings are closer than this, unless sbxrun was stopped, and then its thread was too. */
#define LONGEST_GAP_US UINT64_C(200000)

void usage_init(struct usage *usage, struct fd_list *fds, bool by_job)
{
    *usage = (struct usage){.procscan.by_job = by_job, .shmem.fds = *fds};
    usage->procscan.proc = fd_list_take(&usage->shmem.fds, READY_PROC);
    fds->count = 0;
}

static uint64_t resident(const struct process *process)
{
    return process->anonymous + process->shared;
}

/* The same process in another scan, or NULL. After an exec it has other pages, and is new. */
static struct process *find_same(const struct procscan *procscan, const struct process *process)
{
    struct process *found = procscan_find(procscan, process->pid);

    return found && found->born == process->born && found->forked == process->forked ? found : NULL;
}

/* What a process may have gained since `before`, which is the parent if it is new. */
static uint64_t gain(const struct process *process, const struct process *before, uint64_t faults)
{
    uint64_t grown = excess(resident(process), before ? resident(before) : 0);

    return MAX(grown, faults * (uint64_t)getpagesize());
}

static void take_newcomer(struct usage *usage, struct process *process, const struct procscan *last)
{
    const struct process *parent = process->forked ? procscan_find(last, process->parent) : NULL;

    process->tally = (struct tally){
        .doubt = MIN(gain(process, parent, process->faults), resident(process)),
        .late = usage->counting,
        .counted = usage->counting,
    };
    if (usage->counting && process->forked)
        usage->largest_newcomer = MAX(usage->largest_newcomer, resident(process));
    usage->quiet = false;
}

static void carry_on(struct usage *usage, struct process *process, const struct process *before)
{
    struct tally *tally = &process->tally;
    uint64_t gained = gain(process, before, excess(process->faults, before->faults));
    uint64_t freed = excess(resident(before), resident(process));
    uint64_t ran_us = excess(process->cpu_us, before->cpu_us);

    *tally = before->tally;
    /* Writing to a page that was given back takes it again, with no fault. */
    gained += MIN(tally->pages.lazy, ran_us * CORE_FILL_BYTES_PER_US);
    tally->doubt = MIN(tally->doubt + gained, MAX(tally->doubt, resident(process)));
    /* Any of its pages may be the freed ones. */
    tally->pages.pss = excess(tally->pages.pss, freed);
    tally->pages.own = excess(tally->pages.own, freed);
    tally->pages.common = excess(tally->pages.common, freed);
    tally->pages.lazy = excess(tally->pages.lazy, freed);
    usage->quiet &= gained == 0;
}

static bool read_processes(struct usage *usage, bool fresh)
{
    struct procscan last = usage->procscan;

    if (!procscan_scan(&usage->procscan, &last, fresh))
        return false;
    usage->quiet = true;
    for (size_t i = 0; i < usage->procscan.count; i++) {
        struct process *process = &usage->procscan.items[i];
        const struct process *before = find_same(&last, process);

        if (before)
            carry_on(usage, process, before);
        else
            take_newcomer(usage, process, &last);
    }
    /* The pages of one that has ended may live on in its children. */
    for (size_t i = 0; i < last.count; i++)
        if (!find_same(&usage->procscan, &last.items[i]))
            usage->departed += last.items[i].tally.doubt;
    free(last.items);
    return true;
}

static void take_batch(struct usage *usage)
{
    const struct procscan *result = pss_result(usage->batch);

    if (!result)
        return;
    for (size_t i = 0; usage->counting && i < result->count; i++) {
        const struct tally *found = &result->items[i].tally;
        struct process *process = find_same(&usage->procscan, &result->items[i]);

        if (!process || !found->counted)
            continue;
        struct tally *tally = &process->tally;

        tally->counted = true;
        tally->doubt = excess(tally->doubt, found->doubt);
        tally->pages = found->pages;
        /* What it has in common with others may already be counted in them, in full. */
        if (tally->late)
            tally->pages = (struct pages){
                .pss = found->pages.own, .own = found->pages.own, .lazy = found->pages.lazy};
        /* It has exited, or is doing so, and its share has passed to others. */
        if (resident(process) == 0)
            tally->pages = (struct pages){0};
    }
    usage->cost_us += pss_cost_us(usage->batch);
    usage->waited_us = usage->asked_at = 0;
    pss_free(&usage->batch);
}

static uint64_t shmem_bytes(const struct usage *usage)
{
    return usage->shmem.file_bytes + memfds_bytes(&usage->shmem.memfds, ANY_JOB);
}

bool usage_read(struct usage *usage, bool fresh)
{
    uint64_t in_memfds = memfds_bytes(&usage->shmem.memfds, ANY_JOB), before = usage->most;

    /* The batch goes first, so that the scan takes off what has been freed since. */
    take_batch(usage);
    bool read =
        read_processes(usage, fresh) && shmem_update(&usage->shmem, &usage->procscan, fresh);

    /* A memfd that was closed may still be mapped. */
    usage->departed += excess(in_memfds, memfds_bytes(&usage->shmem.memfds, ANY_JOB));
    usage->most = shmem_bytes(usage);
    for (size_t i = 0; i < usage->procscan.count; i++)
        usage->most += resident(&usage->procscan.items[i]);
    usage->quiet &= usage->most <= before;
    return read;
}

uint64_t usage_estimate(const struct usage *usage)
{
    uint64_t total = shmem_bytes(usage) + usage->exact.bytes + usage->departed;

    for (size_t i = 0; i < usage->procscan.count; i++)
        total += usage->procscan.items[i].tally.doubt;
    return MIN(total, usage->most);
}

/*
 * Both figures for memory are the larger of two lower bounds. Processes that have exec'd have no
 * page in common, and any one process has no page twice. Shares add up to the whole only once all
 * are counted, but own pages add up at once, as do the common pages of any one process.
 */
struct job_usage usage_of_job(const struct usage *usage, uint64_t job)
{
    struct job_usage total = {0};
    uint64_t unforked = 0, largest = 0, pss = 0, own = 0, common = 0;

    for (size_t i = 0; i < usage->procscan.count; i++) {
        const struct process *process = &usage->procscan.items[i];
        const struct pages *pages = &process->tally.pages;
        uint64_t in_use = excess(process->anonymous, pages->lazy);

        if (job != ANY_JOB && process->job != job)
            continue;
        total.cpu_us += process->cpu_us;
        total.threads += process->threads;
        unforked += process->forked ? 0 : in_use;
        largest = MAX(largest, in_use);
        if (usage->counting && process->tally.counted) {
            pss += pages->pss;
            own += pages->own;
            common = MAX(common, pages->common);
        }
    }
    uint64_t shmem = job == ANY_JOB ? shmem_bytes(usage) : memfds_bytes(&usage->shmem.memfds, job);

    total.least = shmem + MAX(unforked, largest);
    total.counted = shmem + MAX(pss, own + common);
    return total;
}

void usage_drop_count(struct usage *usage)
{
    pss_free(&usage->batch);
    usage->counting = false;
    usage->waited_us = usage->asked_at = 0;
}

void usage_begin_count(struct usage *usage)
{
    usage_drop_count(usage);
    usage->counting = true;
    usage->cost_us = usage->largest_newcomer = usage->departed = 0;
    /* The doubt that a count clears is in no figure until it ends, and it may never. */
    usage->exact.bytes = usage->most;
    for (size_t i = 0; i < usage->procscan.count; i++)
        usage->procscan.items[i].tally.counted = usage->procscan.items[i].tally.late = false;
}

static bool is_whole(const struct usage *usage)
{
    for (size_t i = 0; i < usage->procscan.count; i++)
        if (!usage->procscan.items[i].tally.counted)
            return false;
    return true;
}

void usage_continue_count(struct usage *usage, uint64_t urgent)
{
    uint64_t now = clock_now();

    if (!usage->counting)
        return;
    if (usage->asked_at)
        usage->waited_us += MIN(now - usage->asked_at, LONGEST_GAP_US);
    usage->asked_at = now;
    if (usage->batch)
        return;
    if (is_whole(usage)) {
        usage->exact.bytes = usage_of_job(usage, ANY_JOB).counted - shmem_bytes(usage);
        usage->exact.at = now;
        usage->exact.cost_us = usage->cost_us;
        usage_drop_count(usage);
        return;
    }
    usage->batch = pss_start(&usage->procscan, &usage->shmem.memfds, urgent);
}

void usage_free(struct usage *usage)
{
    usage_drop_count(usage);
    procscan_free(&usage->procscan);
    shmem_free(&usage->shmem);
}
