/* Memory that is in no process's own pages: tmpfs files, SysV segments and memfds. */
#ifndef HOST_RAMFILES_H
#define HOST_RAMFILES_H

#include "host/census.h"
#include "wire/channel.h"

struct memfd {
    uint64_t inode, bytes;
    uint64_t job; /* of a process that has it open */
};

struct ramfiles {
    struct frame gauges; /* what is left of GUEST_READY's descriptors */
    struct memfd *memfds;
    size_t memfd_count;
    uint64_t shared_at_scan; /* the whole machine's shared memory at the last scan */
    uint64_t rest_until, stale_at;
};

/* In tmpfs and SysV. */
uint64_t ramfiles_bytes(const struct ramfiles *files);
/* Looks through every descriptor for memfds, if they may have changed or if it `must`. */
void ramfiles_scan(struct ramfiles *files, const struct census *census, bool must,
                   uint64_t give_up_at);
bool ramfiles_has_memfd(const struct ramfiles *files, uint64_t inode);
void ramfiles_free(struct ramfiles *files);

#endif
