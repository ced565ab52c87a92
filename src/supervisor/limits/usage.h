/*
 * What a sandbox uses. Forked processes have pages in common, so a cheap reading gives only a range
 * for memory. A count, by pss.c, is exact and far slower. It goes on over many readings, and what
 * it has found so far is a lower bound. Between counts, use can grow only as resident sizes do, or
 * by a page for each page fault, as in copy-on-write: that is each process's `doubt`.
 */
#pragma once

#include "supervisor/limits/pss.h"

/* How fast fresh pages can be touched: about 3 GiB/s on one core. */
#define CORE_FILL_BYTES_PER_US (3 * KIB)

struct usage {
    struct procscan procscan;
    struct shmem shmem;
    uint64_t most;     /* with common pages counted in each process */
    uint64_t departed; /* doubt that no process carries any more */
    bool quiet;        /* the last reading added no doubt */
    /* The count under way. */
    bool counting;
    struct pss_batch *batch;
    uint64_t waited_us, asked_at; /* for the next batch */
    uint64_t cost_us;
    uint64_t largest_newcomer; /* among the processes forked meanwhile */
    /* The last whole count, of processes alone. */
    struct {
        uint64_t bytes, at, cost_us;
    } exact;
};

struct job_usage {
    uint64_t least;   /* by the cheap reading, which cannot tell what was just given back */
    uint64_t counted; /* what the count under way has found */
    uint64_t cpu_us, threads;
};

/* Takes over the descriptors of INIT_READY. */
void usage_init(struct usage *usage, struct fd_list *fds, bool by_job);
/*
 * Takes a cheap reading, and a batch if one is done. A `fresh` reading reuses nothing from an
 * earlier one. On failure errno is set, and what could not be read keeps its last figures.
 */
bool usage_read(struct usage *usage, bool fresh);
/* The most that is likely in use: the last count, and all the doubt since. */
uint64_t usage_estimate(const struct usage *usage);
/* ANY_JOB gives the whole sandbox, with its files. */
struct job_usage usage_of_job(const struct usage *usage, uint64_t job);

/* Drops the count under way, if there is one. */
void usage_begin_count(struct usage *usage);
/* Starts the next batch, or ends a count that is whole. See pss_start for `urgent`. */
void usage_continue_count(struct usage *usage, uint64_t urgent);
void usage_drop_count(struct usage *usage);
void usage_free(struct usage *usage);
