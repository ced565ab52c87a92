#include "host/meter.h"

#include "host/share.h"
#include "wire/guest.h"

void meter_init(struct meter *meter, struct frame *gauges, bool by_job)
{
    *meter =
        (struct meter){.census = {.proc = frame_take_fd(gauges, READY_PROC), .by_job = by_job}};
    meter->files.gauges = *gauges;
    gauges->fd_count = 0;
}

static void add_up(struct meter *meter)
{
    meter->least = meter->file_bytes;
    for (size_t i = 0; i < meter->files.memfd_count; i++)
        meter->least += meter->files.memfds[i].bytes;
    meter->most = meter->least;
    for (size_t i = 0; i < meter->census.count; i++) {
        const struct process *process = &meter->census.items[i];

        meter->least += process->memory;
        meter->most += process->anonymous + process->shared;
    }
}

void meter_read(struct meter *meter, bool fresh, uint64_t give_up_at)
{
    census_take(&meter->census, fresh);
    ramfiles_scan(&meter->files, &meter->census, fresh, give_up_at);
    meter->file_bytes = ramfiles_bytes(&meter->files);
    add_up(meter);
}

void meter_refine(struct meter *meter, uint64_t give_up_at)
{
    uint64_t cpu = clock_cpu();

    share_measure(&meter->census, &meter->files, give_up_at);
    add_up(meter);
    meter->exact.bytes = meter->least;
    meter->exact.most = meter->most;
    meter->exact.at = clock_now();
    meter->exact.cost_us = clock_cpu() - cpu;
}

uint64_t meter_estimate(const struct meter *meter)
{
    uint64_t added = meter->most - MIN(meter->most, meter->exact.most);

    return MAX(meter->least, MIN(meter->most, meter->exact.bytes + added));
}

uint64_t meter_job_memory(const struct meter *meter, uint64_t job)
{
    uint64_t total = 0;

    for (size_t i = 0; i < meter->census.count; i++)
        total += meter->census.items[i].job == job ? meter->census.items[i].memory : 0;
    for (size_t i = 0; i < meter->files.memfd_count; i++)
        total += meter->files.memfds[i].job == job ? meter->files.memfds[i].bytes : 0;
    return total;
}

uint64_t meter_job_cpu_us(const struct meter *meter, uint64_t job)
{
    uint64_t total = 0;

    for (size_t i = 0; i < meter->census.count; i++)
        total += meter->census.items[i].job == job ? meter->census.items[i].cpu_us : 0;
    return total;
}

uint64_t meter_job_threads(const struct meter *meter, uint64_t job)
{
    uint64_t total = 0;

    for (size_t i = 0; i < meter->census.count; i++)
        total += meter->census.items[i].job == job ? meter->census.items[i].threads : 0;
    return total;
}

void meter_free(struct meter *meter)
{
    census_free(&meter->census);
    ramfiles_free(&meter->files);
}
