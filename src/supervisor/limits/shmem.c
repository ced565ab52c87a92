#include "supervisor/limits/shmem.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/dir.h"
#include "proto/init.h"

#include <fcntl.h>
#include <sys/sysinfo.h>
#include <sys/vfs.h>
#include <unistd.h>

/* About what the kernel holds for an empty file. */
#define INODE_BYTES KIB
#define MOST_MEMFDS 16384
#define SEARCH_SLICE_MS 10
#define SEARCH_AGAIN_MS 1000
#define SYSV_RSS_COLUMN 14 /* in /proc/sysvipc/shm, counted from 0 */
#define FIRST_FD_AT 2      /* the offset of descriptor 0 in /proc/PID/fd */

static bool add_sysv(int fd, uint64_t *total)
{
    AUTO_BUF struct buf table = {0};
    ssize_t len;

    while ((len = pread(fd, buf_reserve(&table, 4 * KIB), 4 * KIB, (off_t)table.len)) > 0)
        buf_commit(&table, (size_t)len);
    if (len < 0)
        return false;
    for (char *at = strchr(table.data, '\n'); at && at[1]; at = strchr(at + 1, '\n')) {
        char *next = at;

        for (int column = 0; column < SYSV_RSS_COLUMN; column++)
            strtoull(next, &next, 10);
        *total += strtoull(next, &next, 10); /* resident */
        *total += strtoull(next, &next, 10); /* swapped */
    }
    return true;
}

static bool update_files(struct shmem *shmem)
{
    uint64_t total = 0;
    struct statfs use;

    if (!add_sysv(shmem->fds.items[READY_SYSV], &total))
        return false;
    for (size_t i = READY_FIRST_TMPFS; i < shmem->fds.count; i++) {
        if (fstatfs(shmem->fds.items[i], &use) < 0)
            return false;
        total += (use.f_blocks - use.f_bfree) * (uint64_t)use.f_bsize +
                 (use.f_files - use.f_ffree) * INODE_BYTES;
    }
    shmem->file_bytes = total;
    return true;
}

bool memfds_has(const struct memfds *memfds, uint64_t inode)
{
    for (size_t i = 0; i < memfds->count; i++)
        if (memfds->items[i].inode == inode)
            return true;
    return false;
}

uint64_t memfds_bytes(const struct memfds *memfds, uint64_t job)
{
    uint64_t total = 0;

    for (size_t i = 0; i < memfds->count; i++)
        if (job == ANY_JOB || memfds->items[i].job == job)
            total += memfds->items[i].bytes;
    return total;
}

/*
 * The kernel hides the descriptors of a process that is exiting or not dumpable, as ssh-agent is.
 * sbxrun-security(7) names that gap.
 */
static bool is_gone_or_hidden(void)
{
    return procscan_is_gone() || errno == EACCES;
}

static bool add_if_memfd(struct memfds *found, int fds, const char *name, uint64_t job)
{
    static const char prefix[] = "/memfd:";
    char target[sizeof(prefix)] = "";
    struct stat file;

    /* A memfd's name is short, so one that is too long to read is that of another file. */
    if (readlinkat(fds, name, target, sizeof(target) - 1) < 0)
        return is_gone_or_hidden() || errno == ENAMETOOLONG;
    if (strcmp(target, prefix) != 0)
        return true;
    if (fstatat(fds, name, &file, 0) < 0)
        return is_gone_or_hidden();
    if (file.st_blocks == 0 || memfds_has(found, file.st_ino))
        return true;
    if (found->count == MOST_MEMFDS) {
        errno = EMFILE;
        return false;
    }
    found->items = xgrow(found->items, found->count, sizeof(*found->items));
    found->items[found->count++] =
        (struct memfd){.inode = file.st_ino, .bytes = (uint64_t)file.st_blocks * 512, .job = job};
    return true;
}

static bool search_process(struct shmem *shmem, const struct process *process, uint64_t pause_at)
{
    AUTO_FD int fds = procscan_open(process, "fd", O_DIRECTORY);
    struct dir_reader reader = {.fd = fds};

    if (process->pid != shmem->next_pid)
        shmem->next_fd = 0;
    shmem->next_pid = process->pid;
    if (fds < 0 || lseek(fds, FIRST_FD_AT + shmem->next_fd, SEEK_SET) < 0)
        return is_gone_or_hidden();
    for (const char *name; (name = dir_next(&reader));) {
        if (!add_if_memfd(&shmem->found, fds, name, process->job))
            return false;
        shmem->next_fd = (int)strtol(name, NULL, 10) + 1;
        if (clock_now() >= pause_at)
            break;
    }
    return !reader.failed || procscan_is_gone();
}

/* A search is slow, and a memfd cannot grow without the host's shared memory changing. */
static void begin_search_if_due(struct shmem *shmem, bool fresh)
{
    struct sysinfo host = {0};
    bool known = sysinfo(&host) == 0;
    uint64_t bytes = (uint64_t)host.sharedram * host.mem_unit;
    bool changed = !known || MAX(bytes, shmem->host_bytes) - MIN(bytes, shmem->host_bytes) >= MIB;

    if (fresh || changed || clock_now() >= shmem->stale_at) {
        shmem->host_bytes = bytes;
        shmem->next_pid = 1;
    }
}

static bool update_memfds(struct shmem *shmem, const struct procscan *procscan, bool fresh)
{
    if (!fresh && clock_now() < shmem->rest_until)
        return true;
    if (shmem->next_pid == 0)
        begin_search_if_due(shmem, fresh);
    if (shmem->next_pid == 0)
        return true;
    uint64_t cpu = clock_cpu(), pause_at = clock_after(clock_now(), SEARCH_SLICE_MS);

    for (size_t i = 0; i < procscan->count; i++) {
        if (procscan->items[i].pid < shmem->next_pid)
            continue;
        if (!search_process(shmem, &procscan->items[i], pause_at))
            return false;
        if (clock_now() >= pause_at) {
            shmem->rest_until = clock_after(pause_at, SEARCH_SLICE_MS);
            return true;
        }
    }
    free(shmem->memfds.items);
    shmem->memfds = shmem->found;
    shmem->found = (struct memfds){0};
    shmem->next_pid = 0;
    shmem->rest_until = clock_now() + 4 * (clock_cpu() - cpu);
    shmem->stale_at = clock_after(shmem->rest_until, SEARCH_AGAIN_MS);
    return true;
}

bool shmem_update(struct shmem *shmem, const struct procscan *procscan, bool fresh)
{
    return update_files(shmem) && update_memfds(shmem, procscan, fresh);
}

void shmem_free(struct shmem *shmem)
{
    fd_list_close(&shmem->fds);
    free(shmem->memfds.items);
    free(shmem->found.items);
    *shmem = (struct shmem){0};
}
