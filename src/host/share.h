/* The slow, exact measure of memory, in which a page that processes share is counted once. */
#ifndef HOST_SHARE_H
#define HOST_SHARE_H

#include "host/ramfiles.h"

/* Sets each process's `memory` to its proportional share. */
void share_measure(struct census *census, const struct ramfiles *files, uint64_t give_up_at);

#endif
