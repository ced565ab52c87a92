/*
 * Counts processes' pages through smaps, in a thread. The kernel walks every page for that, and
 * first waits for a lock that the process can hold for as long as it likes. The thread works on
 * its own copies, and hands back a few milliseconds' worth of processes: a batch.
 */
#pragma once

#include "supervisor/limits/shmem.h"

struct pss_batch;

/*
 * Counts every process that has more than `urgent` bytes in doubt, and some of those not yet
 * `counted`, the largest first. NULL if it cannot start.
 */
struct pss_batch *pss_start(const struct procscan *procscan, const struct memfds *memfds,
                            uint64_t urgent);
/* Readable once the batch is done. */
int pss_fd(const struct pss_batch *batch);
/* NULL until it is done. Then the copy of the scan, in which `counted` marks what it counted. */
const struct procscan *pss_result(const struct pss_batch *batch);
uint64_t pss_cost_us(const struct pss_batch *batch);
/* Does not wait for the thread, and allocates nothing. */
void pss_free(struct pss_batch **batch);
