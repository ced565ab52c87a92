/* The slow, exact measure of memory, in which a page that processes share is counted once. */
#pragma once

#include "supervisor/limits/shmem.h"

/* Sets each process's `memory` to its proportional share. */
void pss_measure(struct procscan *procscan, const struct shmem *files, uint64_t give_up_at);
