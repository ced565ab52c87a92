#include "supervisor/limits/procscan.h"

#include "base/alloc.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/process.h"
#include "base/strings.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Places in /proc/PID/stat, as proc(5) numbers them. Four CPU times start at FIELD_TIMES. */
enum {
    FIELD_PARENT = 4,
    FIELD_FLAGS = 9,
    FIELD_MINOR_FAULTS = 10,
    FIELD_MAJOR_FAULTS = 12,
    FIELD_TIMES = 14,
    FIELD_THREADS = 20,
    FIELD_BORN = 22,
    FIELD_RSS = 24,
};
#define PF_FORKNOEXEC 0x40
#define HASH_FACTOR UINT64_C(0x9e3779b97f4a7c15)
#define STATUS_SIZE 32768

bool procscan_is_gone(void)
{
    return errno == ENOENT || errno == ESRCH;
}

int procscan_open(const struct process *process, const char *name, int flags)
{
    char path[64];

    snprintf(path, sizeof(path), "%s/%s", process->dir, name);
    return openat(process->proc, path, O_RDONLY | O_CLOEXEC | flags);
}

bool procscan_read(const struct process *process, const char *name, char *text, size_t size)
{
    AUTO_FD int fd = procscan_open(process, name, 0);

    text[0] = '\0';
    return fd >= 0 && fd_read_text(fd, text, size);
}

static bool read_stat(struct process *process)
{
    uint64_t fields[FIELD_RSS + 1];
    const uint64_t *times = &fields[FIELD_TIMES];
    char text[1024];

    if (!procscan_read(process, "stat", text, sizeof(text)))
        return false;
    /* The command's name may hold any byte, so the other fields start after the last bracket. */
    const char *name = strchr(text, '('), *at = strrchr(text, ')');

    if (name && at > name)
        snprintf(process->name, sizeof(process->name), "%.*s", (int)(at - name - 1), name + 1);

    for (int i = 3; i <= FIELD_RSS; i++) {
        at = at ? strchr(at + 1, ' ') : NULL;
        if (!at) {
            errno = EBADMSG;
            return false;
        }
        fields[i] = strtoull(at, NULL, 10);
        process->stat_hash = process->stat_hash * HASH_FACTOR + fields[i];
    }
    process->parent = (int)fields[FIELD_PARENT];
    process->forked = fields[FIELD_FLAGS] & PF_FORKNOEXEC;
    process->born = fields[FIELD_BORN];
    process->faults = fields[FIELD_MINOR_FAULTS] + fields[FIELD_MAJOR_FAULTS];
    process->threads = fields[FIELD_THREADS];
    process->cpu_us =
        (times[0] + times[1] + times[2] + times[3]) * (uint64_t)(1000000 / sysconf(_SC_CLK_TCK));
    return true;
}

/* Fails with ESRCH if the thread has exited, and so has no memory. */
static bool read_status(struct process *process)
{
    /* It is read whole, since the user's groups, of which there may be thousands, come first. */
    AUTO_BUF struct buf text = {0};
    char path[64];

    snprintf(path, sizeof(path), "%s/status", process->dir);
    if (!file_read_all(process->proc, path, &text))
        return false;
    const char *memory = strstr(buf_text(&text), "\nRssAnon:");

    if (!memory) {
        errno = ESRCH;
        return false;
    }
    process->anonymous =
        (number_after(memory, "\nRssAnon:") + number_after(memory, "\nVmSwap:")) * KIB;
    process->shared = number_after(memory, "\nRssShmem:") * KIB;
    return true;
}

static bool read_live_thread(struct process *process)
{
    AUTO_FD int tasks = procscan_open(process, "task", O_DIRECTORY);
    struct dir_reader reader = {.fd = tasks};

    if (tasks < 0)
        return procscan_is_gone();
    for (int tid; (tid = dir_next_number(&reader)) > 0;) {
        snprintf(process->dir, sizeof(process->dir), "%d/task/%d", process->pid, tid);
        if (read_status(process))
            return true;
        if (!procscan_is_gone())
            return false;
    }
    return !reader.failed || procscan_is_gone();
}

/* See init/jobs.h. */
static bool read_job(struct process *process)
{
    char text[2048];

    if (!procscan_read(process, "limits", text, sizeof(text)))
        return false;
    process->job = number_after(text, "\nMax file locks");
    return true;
}

/* `before` is the process in the last scan, or NULL. */
static bool examine(const struct procscan *procscan, struct process *process,
                    const struct process *before)
{
    snprintf(process->dir, sizeof(process->dir), "%d", process->pid);
    /* Read stat first: if it says that the process has exec'd, status shows only its own pages. */
    if (!read_stat(process))
        return false;
    if (before && before->stat_hash == process->stat_hash &&
        strcmp(before->dir, process->dir) == 0 && before->anonymous > 0 &&
        (before->job || !procscan->by_job)) {
        *process = *before;
        return true;
    }
    if (procscan->by_job && !read_job(process))
        return false;
    if (read_status(process))
        return true;
    /* A zombie still has CPU time to count, and may have threads that live on. */
    return procscan_is_gone() && (process->threads <= 1 || read_live_thread(process));
}

bool procscan_scan(struct procscan *procscan, const struct procscan *last, bool fresh)
{
    AUTO_FREE struct process *items = NULL;
    size_t count = 0;
    struct dir_reader reader;

    dir_start_at_pids(&reader, procscan->proc);
    for (int pid; !reader.failed && (pid = dir_next_number(&reader)) > 0;) {
        struct process process = {.pid = pid, .proc = procscan->proc};

        if (pid == 1)
            continue;
        if (examine(procscan, &process, fresh ? NULL : procscan_find(last, pid))) {
            items = xgrow(items, count, sizeof(*items));
            items[count++] = process;
        } else if (!procscan_is_gone()) {
            return false;
        }
    }
    if (reader.failed)
        return false;
    procscan->items = items;
    procscan->count = count;
    items = NULL;
    return true;
}

static int compare_pid(const void *pid, const void *process)
{
    return *(const int *)pid - ((const struct process *)process)->pid;
}

struct process *procscan_find(const struct procscan *procscan, int pid)
{
    if (procscan->count == 0)
        return NULL;
    return bsearch(&pid, procscan->items, procscan->count, sizeof(*procscan->items), compare_pid);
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
    AUTO_FD int host = procscan->knows_host_pids ? -1 : dir_open(AT_FDCWD, "/proc");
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
}

void procscan_kill(const struct procscan *procscan, uint64_t job)
{
    for (size_t i = 0; i < procscan->count; i++) {
        if (procscan->items[i].job != job)
            continue;
        AUTO_FD int handle = procscan_open(&procscan->items[i], ".", O_DIRECTORY);

        if (handle >= 0)
            process_signal(handle, SIGKILL);
    }
}

void procscan_free(struct procscan *procscan)
{
    fd_close(&procscan->proc);
    free_pointer(&procscan->items);
    procscan->count = 0;
}
