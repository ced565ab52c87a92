/* Memory in no process's own pages: tmpfs files, SysV segments and memfds. */
#pragma once

#include "base/fd.h"
#include "supervisor/limits/procscan.h"

struct memfd {
    uint64_t inode, bytes;
    uint64_t job; /* of a process that has it open */
};

struct memfds {
    struct memfd *items;
    size_t count;
};

struct shmem {
    struct fd_list fds;  /* what is left of INIT_READY's descriptors */
    uint64_t file_bytes; /* in tmpfs and SysV, which belong to no job */
    struct memfds memfds;
    /* The search for memfds. A long one is spread over several updates. */
    struct memfds found;
    int next_pid, next_fd;         /* where it goes on; the pid is 0 between searches */
    uint64_t host_bytes;           /* the host's shared memory when it began */
    uint64_t rest_until, stale_at; /* the earliest and the latest time to search again */
};

/* On failure errno is set, and the last figures stand. */
bool shmem_update(struct shmem *shmem, const struct procscan *procscan, bool fresh);
bool memfds_has(const struct memfds *memfds, uint64_t inode);
/* `job` may be ANY_JOB. */
uint64_t memfds_bytes(const struct memfds *memfds, uint64_t job);
void shmem_free(struct shmem *shmem);
