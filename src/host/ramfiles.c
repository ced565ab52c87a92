#include "host/ramfiles.h"

#include "sys/alloc.h"
#include "sys/dir.h"
#include "wire/guest.h"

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

uint64_t ramfiles_bytes(const struct ramfiles *files)
{
    uint64_t total = sysv_bytes(files->gauges.fds[READY_SYSV]);
    struct statfs use;

    for (size_t i = READY_FIRST_TMPFS; i < files->gauges.fd_count; i++)
        if (fstatfs(files->gauges.fds[i], &use) == 0)
            total += (use.f_blocks - use.f_bfree) * (uint64_t)use.f_bsize +
                     (use.f_files - use.f_ffree) * INODE_BYTES;
    return total;
}

bool ramfiles_has_memfd(const struct ramfiles *files, uint64_t inode)
{
    for (size_t i = 0; i < files->memfd_count; i++)
        if (files->memfds[i].inode == inode)
            return true;
    return false;
}

static void scan_process(struct ramfiles *files, const struct census *census,
                         const struct process *process, uint64_t give_up_at)
{
    static const char prefix[] = "/memfd:";
    int fds = census_open(census, process, "fd", O_DIRECTORY);
    struct dir_reader reader;

    dir_start(&reader, fds);
    for (const char *name; files->memfd_count < MOST_MEMFDS && clock_now() < give_up_at &&
                           (name = dir_next(&reader));) {
        char target[sizeof(prefix)] = "";
        struct stat found;

        if (readlinkat(fds, name, target, sizeof(target) - 1) < 0 || strcmp(target, prefix) != 0 ||
            fstatat(fds, name, &found, 0) < 0 || found.st_blocks == 0 ||
            ramfiles_has_memfd(files, found.st_ino))
            continue;
        files->memfds = xgrow(files->memfds, files->memfd_count, sizeof(*files->memfds));
        files->memfds[files->memfd_count++] =
            (struct memfd){found.st_ino, (uint64_t)found.st_blocks * 512, process->job};
    }
    fd_close(&fds);
}

void ramfiles_scan(struct ramfiles *files, const struct census *census, bool must,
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
    for (size_t i = 0; i < census->count; i++)
        scan_process(files, census, &census->items[i], give_up_at);
    files->shared_at_scan = shared;
    files->rest_until = clock_now() + 4 * (clock_cpu() - cpu);
    files->stale_at = clock_after(files->rest_until, RESCAN_MS);
}

void ramfiles_free(struct ramfiles *files)
{
    frame_close_fds(&files->gauges);
    free(files->memfds);
    *files = (struct ramfiles){0};
}
