/*
 * usage: workload allocate COUNT   that many processes touch fresh pages as fast as they can, and
 *                                  add up the bytes in the file "tally"
 *        workload fork COUNT       holds 64 MiB, and forks that many short children, three times
 *        workload pool COUNT       forks that many workers over 150 MiB; one then allocates
 *        workload copy COUNT       the same, but four of them write to the pages that they share
 *        workload rest COUNT       forks that many idle workers over 200 MiB
 */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define STEP ((size_t)256 << 10)
#define MOST ((uint64_t)1 << 30)
#define MIB ((size_t)1 << 20)
#define HELD (64 * MIB)
#define POOL (150 * MIB)
#define RESTING (200 * MIB)
#define PAGE 4096
#define COPIERS 4

static char *fill(size_t size)
{
    char *pages =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

    if (pages == MAP_FAILED)
        exit(1);
    return pages;
}

static _Atomic uint64_t *open_tally(void)
{
    _Atomic uint64_t *tally =
        mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED, open("tally", O_RDWR), 0);

    if (tally == MAP_FAILED)
        exit(1);
    return tally;
}

static void run_away(_Atomic uint64_t *tally)
{
    do
        fill(STEP);
    while (atomic_fetch_add(tally, STEP) < MOST);
}

static void allocate(long count)
{
    _Atomic uint64_t *tally = open_tally();

    while (--count > 0 && fork() != 0)
        ;
    run_away(tally);
}

static void fork_often(long count)
{
    fill(HELD);
    for (int round = 0; round < 3; round++) {
        for (long i = 0; i < count; i++) {
            if (fork() == 0) {
                usleep((useconds_t)(i * 1000));
                _exit(0);
            }
        }
        while (wait(NULL) > 0)
            ;
    }
}

static void fork_idlers(long count)
{
    while (count-- > 0) {
        if (fork() == 0) {
            sleep(60);
            _exit(0);
        }
    }
}

/* Returns in a last worker, after a wait that varies, so that runs meet every phase of a count. */
static char *start_pool(long count, _Atomic uint64_t *tally)
{
    char *shared = fill(POOL);
    struct timespec now;

    *tally = POOL;
    fork_idlers(count - 1);
    if (fork() != 0) {
        wait(NULL);
        exit(0);
    }
    clock_gettime(CLOCK_MONOTONIC, &now);
    usleep((useconds_t)(now.tv_nsec % 300) * 1000);
    return shared;
}

static void pool(long count)
{
    _Atomic uint64_t *tally = open_tally();

    start_pool(count, tally);
    run_away(tally);
}

static void copy(long count)
{
    _Atomic uint64_t *tally = open_tally();
    volatile char *shared = start_pool(count, tally);

    for (int copiers = 1; copiers < COPIERS && fork() != 0; copiers++)
        ;
    for (size_t at = 0; at < POOL; at += PAGE) {
        shared[at] = 1;
        *tally += PAGE;
    }
    sleep(5);
}

static void rest(long count)
{
    fill(RESTING);
    fork_idlers(count);
    if (write(STDOUT_FILENO, "ready\n", 6) == 6)
        sleep(60);
}

int main(int argc, char *argv[])
{
    static const struct {
        const char *name;
        void (*run)(long count);
    } loads[] = {{"allocate", allocate},
                 {"fork", fork_often},
                 {"pool", pool},
                 {"copy", copy},
                 {"rest", rest}};

    for (size_t i = 0; argc == 3 && i < sizeof(loads) / sizeof(*loads); i++) {
        if (strcmp(argv[1], loads[i].name) == 0) {
            loads[i].run(strtol(argv[2], NULL, 10));
            return 0;
        }
    }
    return 2;
}
