/* How much memory a sandbox uses: a cheap range, narrowed by an exact measure only when needed. */
#ifndef HOST_METER_H
#define HOST_METER_H

#include "host/ramfiles.h"

struct meter {
    struct census census;
    struct ramfiles files;
    uint64_t file_bytes; /* in tmpfs and SysV, which belong to no job */
    uint64_t least, most;
    /* The last exact measure. */
    struct {
        uint64_t bytes, most, at, cost_us;
    } exact;
};

/* Takes over the descriptors of GUEST_READY. */
void meter_init(struct meter *meter, struct frame *gauges, bool by_job);
/* A `fresh` reading reuses nothing from an earlier one. */
void meter_read(struct meter *meter, bool fresh, uint64_t give_up_at);
/* Makes `least` exact. */
void meter_refine(struct meter *meter, uint64_t give_up_at);
/* The likely use: the last exact measure and what has been added since. */
uint64_t meter_estimate(const struct meter *meter);
/* What a job's processes and memfds certainly use. */
uint64_t meter_job_memory(const struct meter *meter, uint64_t job);
uint64_t meter_job_cpu_us(const struct meter *meter, uint64_t job);
uint64_t meter_job_threads(const struct meter *meter, uint64_t job);
void meter_free(struct meter *meter);

#endif
