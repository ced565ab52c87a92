#include "supervisor/limits/pss.h"

#include "base/alloc.h"
#include "base/strings.h"

#include <errno.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Whether a mapping's heading in smaps names shared memory that no file accounts for. */
static bool is_uncounted(const char *heading, const struct shmem *files)
{
    for (int column = 0; column < 4; column++)
        heading += strcspn(heading, " ") + (strchr(heading, ' ') != NULL);
    char *name;
    uint64_t inode = strtoull(heading, &name, 10);

    name += strspn(name, " ");
    return starts_with(name, "/dev/zero (deleted)") || starts_with(name, "[anon_shmem:") ||
           (starts_with(name, "/memfd:") && !shmem_has_memfd(files, inode));
}

static uint64_t shared_mappings(const struct procscan *procscan, const struct process *process,
                                const struct shmem *files)
{
    int fd = procscan_open(procscan, process, "smaps", 0);
    FILE *smaps = fd >= 0 ? fdopen(fd, "re") : NULL;
    bool counting = false;
    uint64_t total = 0;
    char *line = NULL;
    size_t room = 0;

    if (fd >= 0 && !smaps)
        out_of_memory();
    while (smaps && getline(&line, &room, smaps) > 0) {
        if (strchr("0123456789abcdef", line[0]))
            counting = is_uncounted(line, files);
        else if (counting && starts_with(line, "Pss:"))
            total += number_after(line, "Pss:") * KIB;
    }
    free(line);
    if (smaps)
        fclose(smaps);
    return total;
}

/*
 * A child of vfork, or LeakSanitizer's helper, lives in its parent's address space. Equal figures
 * make that likely, and the kernel has the last word if it will say.
 */
static bool borrows_memory(struct procscan *procscan, const struct process *child)
{
    const struct process *parent = child->forked ? procscan_find(procscan, child->parent) : NULL;
    char ours[256], theirs[256];

    if (!parent || !procscan_read(procscan, child, "statm", ours, sizeof(ours)) ||
        !procscan_read(procscan, parent, "statm", theirs, sizeof(theirs)) ||
        strcmp(ours, theirs) != 0)
        return false;
    procscan_learn_host_pids(procscan);
    return syscall(SYS_kcmp, child->host_pid, parent->host_pid, KCMP_VM, 0, 0) <= 0;
}

void pss_measure(struct procscan *procscan, const struct shmem *files, uint64_t give_up_at)
{
    for (struct process *process = procscan->items;
         process < procscan->items + procscan->count && clock_now() < give_up_at; process++) {
        char text[2048];

        if (borrows_memory(procscan, process))
            continue;
        if (!procscan_read(procscan, process, "smaps_rollup", text, sizeof(text))) {
            /* Being unreadable must not be a way around the cap. */
            process->memory =
                errno == EACCES || errno == EPERM ? process->anonymous + process->shared : 0;
            continue;
        }
        process->memory =
            (number_after(text, strstr(text, "\nPss_Anon:") ? "\nPss_Anon:" : "\nPss:") +
             number_after(text, "\nSwapPss:")) *
            KIB;
        if (process->shared > 0)
            process->memory += shared_mappings(procscan, process, files);
    }
}
