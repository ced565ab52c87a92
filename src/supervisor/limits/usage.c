#include "supervisor/limits/usage.h"

#include "base/alloc.h"
#include "base/dir.h"
#include "proto/init.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/vfs.h>
#include <unistd.h>

/* About what the kernel holds for an empty file. */
#define INODE_BYTES KIB
#define MOST_MEMFDS 16384
#define RESCAN_MS 1000
#define SYSV_RSS_COLUMN 14 /* in /proc/sysvipc/shm, counted from 0 */

struct memfd {
    uint64_t inode, bytes;
    uint64_t job; /* of a process that has it open */
};

static uint64_t sysv_bytes(int fd)
{
    AUTO_BUF struct buf table = {0};
    uint64_t total = 0;

    for (ssize_t len;
         (len = pread(fd, buf_reserve(&table, 4 * KIB), 4 * KIB, (off_t)table.len)) > 0;)
        buf_commit(&table, (size_t)len);
    for (char *at = strchr(table.data, '\n'); at && at[1]; at = strchr(at + 1, '\n')) {
        char *next = at;

        for (int column = 0; column < SYSV_RSS_COLUMN; column++)
            strtoull(next, &next, 10);
        total += strtoull(next, &next, 10); /* resident */
        total += strtoull(next, &next, 10); /* swapped */
    }
    return total;
}

static uint64_t tmpfs_and_sysv_bytes(const struct usage *usage)
{
    uint64_t total = sysv_bytes(usage->fds.items[READY_SYSV]);
    struct statfs use;

    for (size_t i = READY_FIRST_TMPFS; i < usage->fds.count; i++)
        if (fstatfs(usage->fds.items[i], &use) == 0)
            total += (use.f_blocks - use.f_bfree) * (uint64_t)use.f_bsize +
                     (use.f_files - use.f_ffree) * INODE_BYTES;
    return total;
}

static bool has_memfd(const struct usage *usage, uint64_t inode)
{
    for (size_t i = 0; i < usage->memfd_count; i++)
        if (usage->memfds[i].inode == inode)
            return true;
    return false;
}

static void scan_process(struct usage *usage, const struct process *process, uint64_t give_up_at)
{
    static const char prefix[] = "/memfd:";
    AUTO_FD int fds = procscan_open(process, "fd", O_DIRECTORY);
    struct dir_reader reader;

    dir_start(&reader, fds);
    for (const char *name; usage->memfd_count < MOST_MEMFDS && clock_now() < give_up_at &&
                           (name = dir_next(&reader));) {
        char target[sizeof(prefix)] = "";
        struct stat found;

        if (readlinkat(fds, name, target, sizeof(target) - 1) < 0 || strcmp(target, prefix) != 0 ||
            fstatat(fds, name, &found, 0) < 0 || found.st_blocks == 0 ||
            has_memfd(usage, found.st_ino))
            continue;
        usage->memfds = xgrow(usage->memfds, usage->memfd_count, sizeof(*usage->memfds));
        usage->memfds[usage->memfd_count++] = (struct memfd){
            .inode = found.st_ino, .bytes = (uint64_t)found.st_blocks * 512, .job = process->job};
    }
}

static void scan_memfds(struct usage *usage, bool fresh, uint64_t give_up_at)
{
    struct sysinfo host = {0};
    uint64_t start = clock_now();

    /* A scan is slow, and a memfd cannot grow without the host's shared memory changing. */
    sysinfo(&host);
    uint64_t shared = (uint64_t)host.sharedram * host.mem_unit;
    bool changed = MAX(shared, usage->host_shmem) - MIN(shared, usage->host_shmem) >= MIB;

    if (!fresh && (start < usage->rest_until || (!changed && start < usage->stale_at)))
        return;
    uint64_t cpu = clock_cpu();

    usage->memfd_count = 0;
    for (size_t i = 0; i < usage->procscan.count; i++)
        scan_process(usage, &usage->procscan.items[i], give_up_at);
    usage->host_shmem = shared;
    usage->rest_until = clock_now() + 4 * (clock_cpu() - cpu);
    usage->stale_at = clock_after(usage->rest_until, RESCAN_MS);
}

void usage_init(struct usage *usage, struct fd_list *fds, bool by_job)
{
    *usage = (struct usage){.procscan.by_job = by_job, .fds = *fds};
    usage->procscan.proc = fd_list_take(&usage->fds, READY_PROC);
    fds->count = 0;
}

static void add_up(struct usage *usage)
{
    usage->least = usage->file_bytes;
    for (size_t i = 0; i < usage->memfd_count; i++)
        usage->least += usage->memfds[i].bytes;
    usage->most = usage->least;
    for (size_t i = 0; i < usage->procscan.count; i++) {
        const struct process *process = &usage->procscan.items[i];

        usage->least += process->memory;
        usage->most += process->anonymous + process->shared;
    }
}

void usage_read(struct usage *usage, bool fresh, uint64_t give_up_at)
{
    procscan_update(&usage->procscan, fresh);
    scan_memfds(usage, fresh, give_up_at);
    usage->file_bytes = tmpfs_and_sysv_bytes(usage);
    add_up(usage);
}

/* Whether a mapping's heading in smaps names shared memory that no file accounts for. */
static bool is_uncounted(const char *heading, const struct usage *usage)
{
    for (int column = 0; column < 4; column++)
        heading += strcspn(heading, " ") + (strchr(heading, ' ') != NULL);
    char *name;
    uint64_t inode = strtoull(heading, &name, 10);

    name += strspn(name, " ");
    return starts_with(name, "/dev/zero (deleted)") || starts_with(name, "[anon_shmem:") ||
           (starts_with(name, "/memfd:") && !has_memfd(usage, inode));
}

static uint64_t shared_mappings(const struct process *process, const struct usage *usage)
{
    int fd = procscan_open(process, "smaps", 0);
    bool counting = false;
    uint64_t total = 0;
    AUTO_FREE char *line = NULL;
    size_t room = 0;

    if (fd < 0)
        return 0;
    FILE *smaps = fdopen(fd, "re");

    if (!smaps)
        out_of_memory();
    /* cppcheck-suppress nullPointerRedundantCheck ; out_of_memory does not return */
    while (getline(&line, &room, smaps) > 0) {
        if (strchr("0123456789abcdef", line[0]))
            counting = is_uncounted(line, usage);
        else if (counting && starts_with(line, "Pss:"))
            total += number_after(line, "Pss:") * KIB;
    }
    fclose(smaps);
    return total;
}

/*
 * A child of vfork, or LeakSanitizer's helper, lives in its parent's address space. Equal figures
 * make that likely, and kcmp decides where it is allowed.
 */
static bool borrows_memory(struct procscan *procscan, const struct process *child)
{
    const struct process *parent = child->forked ? procscan_find(procscan, child->parent) : NULL;
    char ours[256], theirs[256];

    if (!parent || !procscan_read(child, "statm", ours, sizeof(ours)) ||
        !procscan_read(parent, "statm", theirs, sizeof(theirs)) || strcmp(ours, theirs) != 0)
        return false;
    procscan_learn_host_pids(procscan);
    return syscall(SYS_kcmp, child->host_pid, parent->host_pid, KCMP_VM, 0, 0) <= 0;
}

/* The proportional set size, in which a page that N processes map counts 1/N for each. */
static uint64_t read_pss(const struct usage *usage, const struct process *process)
{
    char text[2048];

    /* A process must not get around the cap by making itself unreadable. */
    if (!procscan_read(process, "smaps_rollup", text, sizeof(text)))
        return errno == EACCES || errno == EPERM ? process->anonymous + process->shared : 0;
    const char *label = strstr(text, "\nPss_Anon:") ? "\nPss_Anon:" : "\nPss:";
    uint64_t bytes = (number_after(text, label) + number_after(text, "\nSwapPss:")) * KIB;

    if (process->shared > 0)
        bytes += shared_mappings(process, usage);
    return bytes;
}

void usage_refine(struct usage *usage, uint64_t give_up_at)
{
    uint64_t cpu = clock_cpu();

    for (size_t i = 0; i < usage->procscan.count && clock_now() < give_up_at; i++) {
        struct process *process = &usage->procscan.items[i];

        if (!borrows_memory(&usage->procscan, process))
            process->memory = read_pss(usage, process);
    }
    add_up(usage);
    usage->exact.bytes = usage->least;
    usage->exact.most = usage->most;
    usage->exact.at = clock_now();
    usage->exact.cost_us = clock_cpu() - cpu;
}

uint64_t usage_estimate(const struct usage *usage)
{
    uint64_t added = excess(usage->most, usage->exact.most);

    return MAX(usage->least, MIN(usage->most, usage->exact.bytes + added));
}

struct job_usage usage_of_job(const struct usage *usage, uint64_t job)
{
    struct job_usage total = {0};

    for (size_t i = 0; i < usage->procscan.count; i++) {
        const struct process *process = &usage->procscan.items[i];

        if (process->job == job) {
            total.memory += process->memory;
            total.cpu_us += process->cpu_us;
            total.threads += process->threads;
        }
    }
    for (size_t i = 0; i < usage->memfd_count; i++)
        if (usage->memfds[i].job == job)
            total.memory += usage->memfds[i].bytes;
    return total;
}

void usage_free(struct usage *usage)
{
    procscan_free(&usage->procscan);
    fd_list_close(&usage->fds);
    free_pointer(&usage->memfds);
    usage->memfd_count = 0;
}
