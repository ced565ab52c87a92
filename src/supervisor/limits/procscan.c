#include "supervisor/limits/procscan.h"

#include "base/alloc.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/process.h"
#include "base/strings.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Places in /proc/PID/stat, as proc(5) numbers them. */
enum {
    FIELD_PARENT = 4,
    FIELD_FLAGS = 9,
    FIELD_FIRST_TIME = 14,
    FIELD_LAST_TIME = 17,
    FIELD_THREADS = 20,
    FIELD_RESIDENT = 24
};
#define PF_FORKNOEXEC 0x40
#define HASH_FACTOR UINT64_C(0x9e3779b97f4a7c15)
/* status lists the user's groups before the memory. */
#define STATUS_SIZE 32768

int procscan_open(const struct procscan *procscan, const struct process *process, const char *name,
                  int flags)
{
    char path[64];

    snprintf(path, sizeof(path), "%s/%s", process->dir, name);
    return openat(procscan->proc, path, O_RDONLY | O_CLOEXEC | flags);
}

bool procscan_read(const struct procscan *procscan, const struct process *process, const char *name,
                   char *text, size_t size)
{
    int fd = procscan_open(procscan, process, name, 0);
    bool ok = fd >= 0 && fd_read_text(fd, text, size);

    fd_close(&fd);
    return ok;
}

static bool read_stat(const struct procscan *procscan, struct process *process)
{
    char text[1024];
    uint64_t ticks = 0;
    /* The command's name comes first, and may hold anything but cannot close the last bracket. */
    const char *at =
        procscan_read(procscan, process, "stat", text, sizeof(text)) ? strrchr(text, ')') : NULL;

    for (int field = 3; field <= FIELD_RESIDENT && at; field++) {
        at = strchr(at + 1, ' ');
        if (!at)
            return false;
        uint64_t value = strtoull(at, NULL, 10);

        process->stat_hash = process->stat_hash * HASH_FACTOR + value;
        if (field == FIELD_PARENT)
            process->parent = (int)value;
        else if (field == FIELD_FLAGS)
            process->forked = value & PF_FORKNOEXEC;
        else if (field >= FIELD_FIRST_TIME && field <= FIELD_LAST_TIME)
            ticks += value;
        else if (field == FIELD_THREADS)
            process->threads = value;
    }
    process->cpu_us = ticks * (uint64_t)(1000000 / sysconf(_SC_CLK_TCK));
    return at != NULL;
}

static bool read_status(const struct procscan *procscan, struct process *process)
{
    char text[STATUS_SIZE];
    const char *memory = procscan_read(procscan, process, "status", text, sizeof(text))
                             ? strstr(text, "\nRssAnon:")
                             : NULL;

    if (memory) {
        process->anonymous =
            (number_after(memory, "\nRssAnon:") + number_after(memory, "\nVmSwap:")) * KIB;
        process->shared = number_after(memory, "\nRssShmem:") * KIB;
    }
    return memory != NULL;
}

static void find_live_thread(const struct procscan *procscan, struct process *process)
{
    int tasks = procscan_open(procscan, process, "task", O_DIRECTORY);
    struct dir_reader reader;

    dir_start(&reader, tasks);
    for (int tid; (tid = dir_next_number(&reader)) > 0;) {
        snprintf(process->dir, sizeof(process->dir), "%d/task/%d", process->pid, tid);
        if (read_status(procscan, process))
            break;
    }
    fd_close(&tasks);
}

/* See guest/mark.h. */
static uint64_t read_job(const struct procscan *procscan, const struct process *process)
{
    char text[2048];

    return procscan_read(procscan, process, "limits", text, sizeof(text))
               ? number_after(text, "\nMax file locks")
               : 0;
}

/* `before` is what the last census had, or NULL. */
static bool examine(const struct procscan *procscan, struct process *process,
                    const struct process *before)
{
    snprintf(process->dir, sizeof(process->dir), "%d", process->pid);
    /* stat first: a process that has exec'd by then has its own pages in its status. */
    if (!read_stat(procscan, process))
        return false;
    if (before && before->stat_hash == process->stat_hash &&
        strcmp(before->dir, process->dir) == 0 && before->anonymous > 0 &&
        (before->job || !procscan->by_job)) {
        *process = *before;
    } else {
        if (procscan->by_job)
            process->job = read_job(procscan, process);
        if (!read_status(procscan, process) && process->threads > 1)
            find_live_thread(procscan, process);
    }
    process->memory = process->forked ? 0 : process->anonymous;
    return true;
}

void procscan_update(struct procscan *procscan, bool fresh)
{
    struct procscan last = *procscan;
    struct dir_reader reader;

    procscan->items = NULL;
    procscan->count = 0;
    procscan->knows_host_pids = false;
    dir_start_at_pids(&reader, procscan->proc);
    for (int pid; (pid = dir_next_number(&reader)) > 0;) {
        struct process process = {.pid = pid};

        if (pid == 1 || !examine(procscan, &process, fresh ? NULL : procscan_find(&last, pid)))
            continue;
        procscan->items = xgrow(procscan->items, procscan->count, sizeof(*procscan->items));
        procscan->items[procscan->count++] = process;
    }
    free(last.items);
}

static int compare_pid(const void *pid, const void *process)
{
    return *(const int *)pid - ((const struct process *)process)->pid;
}

struct process *procscan_find(const struct procscan *procscan, int pid)
{
    return procscan->count ? bsearch(&pid, procscan->items, procscan->count,
                                     sizeof(*procscan->items), compare_pid)
                           : NULL;
}

/* A process's pid in its own namespace, which is the last on that line. */
static int innermost_pid(int host, int pid)
{
    char path[32], text[STATUS_SIZE];

    snprintf(path, sizeof(path), "%d/status", pid);
    char *line = file_read_text(host, path, text, sizeof(text)) ? strstr(text, "\nNSpid:\t") : NULL;

    if (!line)
        return 0;
    *strchrnul(line + 1, '\n') = '\0';
    return (int)strtol(strrchr(line, '\t'), NULL, 10);
}

void procscan_learn_host_pids(struct procscan *procscan)
{
    int host = procscan->knows_host_pids ? -1 : dir_open(AT_FDCWD, "/proc");
    struct stat ours = {0}, theirs;
    struct dir_reader reader;

    procscan->knows_host_pids = true;
    if (host < 0)
        return;
    fstatat(procscan->proc, "1/ns/pid", &ours, 0);
    dir_start_at_pids(&reader, host);
    for (int pid; (pid = dir_next_number(&reader)) > 0;) {
        struct process *process;
        char path[32];

        snprintf(path, sizeof(path), "%d/ns/pid", pid);
        if (fstatat(host, path, &theirs, 0) == 0 && theirs.st_ino == ours.st_ino &&
            (process = procscan_find(procscan, innermost_pid(host, pid))))
            process->host_pid = pid;
    }
    fd_close(&host);
}

void procscan_kill(const struct procscan *procscan, uint64_t job)
{
    for (const struct process *process = procscan->items;
         process < procscan->items + procscan->count; process++) {
        int handle = process->job == job ? procscan_open(procscan, process, ".", O_DIRECTORY) : -1;

        if (handle >= 0)
            process_signal(handle, SIGKILL);
        fd_close(&handle);
    }
}

void procscan_free(struct procscan *procscan)
{
    fd_close(&procscan->proc);
    free(procscan->items);
    procscan->items = NULL;
    procscan->count = 0;
}
