/* Memory that is in no process's own pages: tmpfs files, SysV segments and memfds. */
#pragma once

#include "proto/channel.h"
#include "supervisor/limits/procscan.h"

struct memfd {
    uint64_t inode, bytes;
    uint64_t job; /* of a process that has it open */
};

struct shmem {
    struct fd_list usage_fds; /* what is left of INIT_READY's descriptors */
    struct memfd *memfds;
    size_t memfd_count;
    uint64_t shared_at_scan; /* the whole machine's shared memory at the last scan */
    uint64_t rest_until, stale_at;
};

/* In tmpfs and SysV. */
uint64_t shmem_bytes(const struct shmem *files);
/* Looks through every descriptor for memfds, if they may have changed or if it `must`. */
void shmem_scan(struct shmem *files, const struct procscan *procscan, bool must,
                uint64_t give_up_at);
bool shmem_has_memfd(const struct shmem *files, uint64_t inode);
void shmem_free(struct shmem *files);
