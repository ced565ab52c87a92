/*
 * What a sandbox uses. Forked processes have pages in common, so a cheap reading gives only a range
 * for memory: `least` leaves those processes out, and `most` counts their pages in each. Refining
 * asks the kernel to count each page once, which is exact and far slower. Memory in no process's
 * own pages counts too: tmpfs files, SysV segments and memfds.
 */
#pragma once

#include "base/fd.h"
#include "supervisor/limits/procscan.h"

struct usage {
    struct procscan procscan;
    struct fd_list fds; /* what is left of INIT_READY's descriptors */
    struct memfd *memfds;
    size_t memfd_count;
    uint64_t host_shmem;           /* the host's shared memory at the last scan for memfds */
    uint64_t rest_until, stale_at; /* the earliest and the latest time for the next such scan */
    uint64_t file_bytes;           /* in tmpfs and SysV, which belong to no job */
    uint64_t least, most;
    /* The last exact measure. */
    struct {
        uint64_t bytes, most, at, cost_us;
    } exact;
};

struct job_usage {
    uint64_t memory; /* what its processes and memfds certainly use */
    uint64_t cpu_us, threads;
};

/* By how much `amount` exceeds `base`, or 0. */
static inline uint64_t excess(uint64_t amount, uint64_t base)
{
    return amount - MIN(amount, base);
}

/* Takes over the descriptors of INIT_READY. */
void usage_init(struct usage *usage, struct fd_list *fds, bool by_job);
/* A `fresh` reading reuses nothing from an earlier one. */
void usage_read(struct usage *usage, bool fresh, uint64_t give_up_at);
/* Makes `least` exact. */
void usage_refine(struct usage *usage, uint64_t give_up_at);
/* The likely use: the last exact measure and what has been added since. */
uint64_t usage_estimate(const struct usage *usage);
struct job_usage usage_of_job(const struct usage *usage, uint64_t job);
void usage_free(struct usage *usage);
