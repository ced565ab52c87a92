#include "supervisor/limits/usage.h"

#include "proto/init.h"
#include "supervisor/limits/pss.h"

void usage_init(struct usage *usage, struct fd_list *usage_fds, bool by_job)
{
    *usage =
        (struct usage){.procscan = {.proc = fd_list_take(usage_fds, READY_PROC), .by_job = by_job}};
    usage->files.usage_fds = *usage_fds;
    usage_fds->count = 0;
}

static void add_up(struct usage *usage)
{
    usage->least = usage->file_bytes;
    for (size_t i = 0; i < usage->files.memfd_count; i++)
        usage->least += usage->files.memfds[i].bytes;
    usage->most = usage->least;
    for (size_t i = 0; i < usage->procscan.count; i++) {
        const struct process *process = &usage->procscan.items[i];

        usage->least += process->memory;
        usage->most += process->anonymous + process->shared;
    }
}

void usage_read(struct usage *usage, bool fresh, uint64_t give_up_at)
{
    procscan_update(&usage->procscan, fresh);
    shmem_scan(&usage->files, &usage->procscan, fresh, give_up_at);
    usage->file_bytes = shmem_bytes(&usage->files);
    add_up(usage);
}

void usage_refine(struct usage *usage, uint64_t give_up_at)
{
    uint64_t cpu = clock_cpu();

    pss_measure(&usage->procscan, &usage->files, give_up_at);
    add_up(usage);
    usage->exact.bytes = usage->least;
    usage->exact.most = usage->most;
    usage->exact.at = clock_now();
    usage->exact.cost_us = clock_cpu() - cpu;
}

uint64_t usage_estimate(const struct usage *usage)
{
    uint64_t added = usage->most - MIN(usage->most, usage->exact.most);

    return MAX(usage->least, MIN(usage->most, usage->exact.bytes + added));
}

uint64_t usage_job_memory(const struct usage *usage, uint64_t job)
{
    uint64_t total = 0;

    for (size_t i = 0; i < usage->procscan.count; i++)
        total += usage->procscan.items[i].job == job ? usage->procscan.items[i].memory : 0;
    for (size_t i = 0; i < usage->files.memfd_count; i++)
        total += usage->files.memfds[i].job == job ? usage->files.memfds[i].bytes : 0;
    return total;
}

uint64_t usage_job_cpu_us(const struct usage *usage, uint64_t job)
{
    uint64_t total = 0;

    for (size_t i = 0; i < usage->procscan.count; i++)
        total += usage->procscan.items[i].job == job ? usage->procscan.items[i].cpu_us : 0;
    return total;
}

uint64_t usage_job_threads(const struct usage *usage, uint64_t job)
{
    uint64_t total = 0;

    for (size_t i = 0; i < usage->procscan.count; i++)
        total += usage->procscan.items[i].job == job ? usage->procscan.items[i].threads : 0;
    return total;
}

void usage_free(struct usage *usage)
{
    procscan_free(&usage->procscan);
    shmem_free(&usage->files);
}
