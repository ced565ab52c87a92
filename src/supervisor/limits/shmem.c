#include "supervisor/limits/shmem.h"

#include "base/alloc.h"
#include "base/dir.h"
#include "proto/init.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/vfs.h>
#include <unistd.h>

/* About what the kernel holds for an empty file. */
#define INODE_BYTES KIB
#define MOST_MEMFDS 16384
#define RESCAN_MS 1000
/* In /proc/sysvipc/shm, counted from 0. The swapped bytes follow. */
#define SYSV_RSS_COLUMN 14

static uint64_t sysv_bytes(int fd)
{
    struct buf table = {0};
    uint64_t total = 0;

    for (ssize_t len;
         (len = pread(fd, buf_reserve(&table, 4 * KIB), 4 * KIB, (off_t)table.len)) > 0;)
        buf_commit(&table, (size_t)len);
    for (char *at = strchr(table.data, '\n'); at && at[1]; at = strchr(at + 1, '\n')) {
        char *next = at;

        for (int column = 0; column <= SYSV_RSS_COLUMN + 1; column++) {
            uint64_t value = strtoull(next, &next, 10);

            total += column >= SYSV_RSS_COLUMN ? value : 0;
        }
    }
    buf_free(&table);
    return total;
}

uint64_t shmem_bytes(const struct shmem *files)
{
    uint64_t total = sysv_bytes(files->usage_fds.items[READY_SYSV]);
    struct statfs use;

    for (size_t i = READY_FIRST_TMPFS; i < files->usage_fds.count; i++)
        if (fstatfs(files->usage_fds.items[i], &use) == 0)
            total += (use.f_blocks - use.f_bfree) * (uint64_t)use.f_bsize +
                     (use.f_files - use.f_ffree) * INODE_BYTES;
    return total;
}

bool shmem_has_memfd(const struct shmem *files, uint64_t inode)
{
    for (size_t i = 0; i < files->memfd_count; i++)
        if (files->memfds[i].inode == inode)
            return true;
    return false;
}

static void scan_process(struct shmem *files, const struct procscan *procscan,
                         const struct process *process, uint64_t give_up_at)
{
    static const char prefix[] = "/memfd:";
    int fds = procscan_open(procscan, process, "fd", O_DIRECTORY);
    struct dir_reader reader;

    dir_start(&reader, fds);
    for (const char *name; files->memfd_count < MOST_MEMFDS && clock_now() < give_up_at &&
                           (name = dir_next(&reader));) {
        char target[sizeof(prefix)] = "";
        struct stat found;

        if (readlinkat(fds, name, target, sizeof(target) - 1) < 0 || strcmp(target, prefix) != 0 ||
            fstatat(fds, name, &found, 0) < 0 || found.st_blocks == 0 ||
            shmem_has_memfd(files, found.st_ino))
            continue;
        files->memfds = xgrow(files->memfds, files->memfd_count, sizeof(*files->memfds));
        files->memfds[files->memfd_count++] =
            (struct memfd){found.st_ino, (uint64_t)found.st_blocks * 512, process->job};
    }
    fd_close(&fds);
}

void shmem_scan(struct shmem *files, const struct procscan *procscan, bool must,
                uint64_t give_up_at)
{
    struct sysinfo machine = {0};
    uint64_t start = clock_now();

    sysinfo(&machine);
    uint64_t shared = (uint64_t)machine.sharedram * machine.mem_unit;
    bool changed = MAX(shared, files->shared_at_scan) - MIN(shared, files->shared_at_scan) >= MIB;

    if (!must && (start < files->rest_until || (!changed && start < files->stale_at)))
        return;
    uint64_t cpu = clock_cpu();

    files->memfd_count = 0;
    for (size_t i = 0; i < procscan->count; i++)
        scan_process(files, procscan, &procscan->items[i], give_up_at);
    files->shared_at_scan = shared;
    files->rest_until = clock_now() + 4 * (clock_cpu() - cpu);
    files->stale_at = clock_after(files->rest_until, RESCAN_MS);
}

void shmem_free(struct shmem *files)
{
    fd_list_close(&files->usage_fds);
    free(files->memfds);
    *files = (struct shmem){0};
}
