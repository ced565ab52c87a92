/*
 * usage: workload allocate COUNT   that many processes touch fresh pages as fast as they can, and
 *                                  add up the bytes in the file "tally"
 *        workload fork COUNT       holds 64 MiB, and forks that many short children, three times
 */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define STEP ((size_t)256 << 10)
#define MOST ((uint64_t)1 << 30)
#define HELD ((size_t)64 << 20)

static void fill(size_t size)
{
    if (mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
             0) == MAP_FAILED)
        exit(1);
}

static void allocate(long count)
{
    _Atomic uint64_t *tally =
        mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED, open("tally", O_RDWR), 0);

    if (tally == MAP_FAILED)
        exit(1);
    while (--count > 0 && fork() != 0)
        ;
    do
        fill(STEP);
    while (atomic_fetch_add(tally, STEP) < MOST);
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

int main(int argc, char *argv[])
{
    if (argc != 3)
        return 2;
    (strcmp(argv[1], "fork") == 0 ? fork_often : allocate)(strtol(argv[2], NULL, 10));
    return 0;
}
