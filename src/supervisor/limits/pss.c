#include "supervisor/limits/pss.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/strings.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BATCH_US 4000
#define STACK_BYTES (256 * KIB)

struct pss_batch {
    struct procscan procscan;
    struct memfds memfds;
    struct process **queue;
    size_t queued;
    uint64_t urgent, cost_us;
    int done_fd;
    atomic_bool done;
    atomic_bool released; /* by the thread or by the loop; the second to let go frees it */
};

/* Whether a mapping's heading in smaps names shared memory that no file accounts for. */
static bool is_uncounted(const char *heading, const struct memfds *memfds)
{
    for (int column = 0; column < 4; column++)
        heading += strcspn(heading, " ") + (strchr(heading, ' ') != NULL);
    char *name;
    uint64_t inode = strtoull(heading, &name, 10);

    name += strspn(name, " ");
    return starts_with(name, "/dev/zero (deleted)") || starts_with(name, "[anon_shmem:") ||
           (starts_with(name, "/memfd:") && !memfds_has(memfds, inode));
}

static bool add_shared_mappings(const struct process *process, const struct memfds *memfds,
                                uint64_t *total)
{
    AUTO_FD int fd = procscan_open(process, "smaps", 0);
    FILE *smaps = fd < 0 ? NULL : fdopen(fd, "re");
    bool counting = false;
    AUTO_FREE char *line = NULL;
    size_t room = 0;

    if (!smaps)
        return false;
    fd_take(&fd);
    while (getline(&line, &room, smaps) > 0) {
        if (strchr("0123456789abcdef", line[0]))
            counting = is_uncounted(line, memfds);
        else if (counting && starts_with(line, "Pss:"))
            *total += number_after(line, "Pss:") * KIB;
    }
    bool whole = feof(smaps);

    fclose(smaps);
    return whole;
}

/*
 * A child of vfork, or LeakSanitizer's helper, lives in its parent's address space. Equal figures
 * make that likely, and kcmp decides.
 */
static bool borrows_memory(struct procscan *procscan, const struct process *child)
{
    const struct process *parent = child->forked ? procscan_find(procscan, child->parent) : NULL;
    char ours[256], theirs[256];

    if (!parent || !procscan_read(child, "statm", ours, sizeof(ours)) ||
        !procscan_read(parent, "statm", theirs, sizeof(theirs)) || strcmp(ours, theirs) != 0)
        return false;
    procscan_learn_host_pids(procscan);
    return syscall(SYS_kcmp, child->host_pid, parent->host_pid, KCMP_VM, 0, 0) == 0;
}

static uint64_t field(const char *rollup, const char *label)
{
    return number_after(rollup, label) * KIB;
}

/*
 * The kernel does not say how many of the private or the proportional pages are anonymous and in
 * use. Each figure is the best of what follows from those that it gives.
 */
static struct pages parse_rollup(const char *text)
{
    uint64_t all = field(text, "\nPss:"), lazy = field(text, "\nLazyFree:");
    uint64_t anonymous = strstr(text, "\nPss_Anon:") ? field(text, "\nPss_Anon:") : all;
    uint64_t of_files = excess(all, anonymous), in_use = excess(field(text, "\nAnonymous:"), lazy);
    uint64_t shared = field(text, "\nShared_Clean:") + field(text, "\nShared_Dirty:");
    uint64_t own = MAX(excess(in_use, shared), excess(field(text, "\nPrivate_Dirty:"), of_files));
    uint64_t pss = MAX(excess(anonymous, lazy), excess(field(text, "\nPss_Dirty:"), of_files));
    uint64_t swapped = field(text, "\nSwapPss:");

    return (struct pages){.pss = MAX(pss, own) + swapped,
                          .own = own + swapped,
                          .common = excess(in_use, own),
                          .lazy = lazy};
}

static struct pages count_pages(struct pss_batch *batch, const struct process *process)
{
    uint64_t resident = process->anonymous + process->shared, mapped = 0;
    char text[2048];

    if (resident == 0 || borrows_memory(&batch->procscan, process))
        return (struct pages){0};
    if (procscan_read(process, "smaps_rollup", text, sizeof(text)) &&
        (process->shared == 0 || add_shared_mappings(process, &batch->memfds, &mapped))) {
        struct pages pages = parse_rollup(text);

        pages.pss += mapped;
        pages.own += mapped;
        return pages;
    }
    /* A kernel may lack the file, so ENOENT alone does not prove that the process is gone. */
    if (errno == ESRCH ||
        (!procscan_read(process, "stat", text, sizeof(text)) && procscan_is_gone()))
        return (struct pages){0};
    /* Unreadable pages count in full. */
    return (struct pages){.pss = resident, .own = resident};
}

static void destroy(struct pss_batch *batch)
{
    procscan_free(&batch->procscan);
    fd_close(&batch->done_fd);
    free(batch->memfds.items);
    free(batch->queue);
    free(batch);
}

static void release(struct pss_batch *batch)
{
    if (atomic_exchange(&batch->released, true))
        destroy(batch);
}

/* It must not call xcalloc and its like, whose undo steps belong to the main thread. */
static void *thread_count(void *context)
{
    struct pss_batch *batch = context;
    uint64_t spent_us = 0;

    for (size_t i = 0; i < batch->queued && !batch->released; i++) {
        struct process *process = batch->queue[i];
        bool urgent = process->tally.doubt > batch->urgent;

        if (!urgent && spent_us >= BATCH_US)
            continue;
        uint64_t began = clock_now();

        process->tally.pages = count_pages(batch, process);
        process->tally.counted = true;
        if (!urgent)
            spent_us += clock_now() - began;
    }
    batch->cost_us = clock_cpu();
    batch->done = true;
    eventfd_write(batch->done_fd, 1);
    release(batch);
    return NULL;
}

static int compare_likely_size(const void *a, const void *b)
{
    const struct tally *first = &(*(struct process *const *)a)->tally;
    const struct tally *second = &(*(struct process *const *)b)->tally;
    uint64_t x = first->pages.own + first->doubt, y = second->pages.own + second->doubt;

    return (x < y) - (x > y);
}

static void copy_scan(struct pss_batch *batch, const struct procscan *procscan)
{
    batch->procscan.count = procscan->count;
    batch->procscan.items = xcalloc(procscan->count, sizeof(struct process));
    batch->queue = xcalloc(procscan->count, sizeof(struct process *));
    for (size_t i = 0; i < procscan->count; i++) {
        struct process *copy = &batch->procscan.items[i];

        *copy = procscan->items[i];
        copy->proc = batch->procscan.proc;
        if (!copy->tally.counted || copy->tally.doubt > batch->urgent)
            batch->queue[batch->queued++] = copy;
        copy->tally.counted = false;
    }
    qsort(batch->queue, batch->queued, sizeof(struct process *), compare_likely_size);
}

/* The thread blocks every signal, so that they all stay the loop's. */
static bool start_thread(struct pss_batch *batch)
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all, before;

    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&thread, &attributes, thread_count, batch);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return failure == 0;
}

struct pss_batch *pss_start(const struct procscan *procscan, const struct memfds *memfds,
                            uint64_t urgent)
{
    struct pss_batch *batch = xcalloc(1, sizeof(*batch));

    batch->urgent = urgent;
    batch->procscan.proc = fcntl(procscan->proc, F_DUPFD_CLOEXEC, 0);
    batch->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    copy_scan(batch, procscan);
    batch->memfds.items = xcalloc(memfds->count, sizeof(struct memfd));
    for (; batch->memfds.count < memfds->count; batch->memfds.count++)
        batch->memfds.items[batch->memfds.count] = memfds->items[batch->memfds.count];
    if (batch->procscan.proc >= 0 && batch->done_fd >= 0 && start_thread(batch))
        return batch;
    destroy(batch);
    return NULL;
}

int pss_fd(const struct pss_batch *batch)
{
    return batch ? batch->done_fd : -1;
}

const struct procscan *pss_result(const struct pss_batch *batch)
{
    return batch && batch->done ? &batch->procscan : NULL;
}

uint64_t pss_cost_us(const struct pss_batch *batch)
{
    return batch->cost_us;
}

void pss_free(struct pss_batch **batch)
{
    if (*batch)
        release(*batch);
    *batch = NULL;
}
