/* How much memory a sandbox uses: a cheap range, narrowed by an exact measure only when needed. */
#pragma once

#include "supervisor/limits/shmem.h"

struct usage {
    struct procscan procscan;
    struct shmem files;
    uint64_t file_bytes; /* in tmpfs and SysV, which belong to no job */
    uint64_t least, most;
    /* The last exact measure. */
    struct {
        uint64_t bytes, most, at, cost_us;
    } exact;
};

/* Takes over the descriptors of INIT_READY. */
void usage_init(struct usage *usage, struct fd_list *usage_fds, bool by_job);
/* A `fresh` reading reuses nothing from an earlier one. */
void usage_read(struct usage *usage, bool fresh, uint64_t give_up_at);
/* Makes `least` exact. */
void usage_refine(struct usage *usage, uint64_t give_up_at);
/* The likely use: the last exact measure and what has been added since. */
uint64_t usage_estimate(const struct usage *usage);
/* What a job's processes and memfds certainly use. */
uint64_t usage_job_memory(const struct usage *usage, uint64_t job);
uint64_t usage_job_cpu_us(const struct usage *usage, uint64_t job);
uint64_t usage_job_threads(const struct usage *usage, uint64_t job);
void usage_free(struct usage *usage);
