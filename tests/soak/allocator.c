/*
 * Linked into a copy of sbxrun. Each allocation, libc's own too, first makes a system call that
 * nothing else there makes, and fails if that does. So the injector can fail allocations in every
 * process, the init included, which no variable or preloaded library reaches.
 */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *old, size_t size) __asm__("__libc_realloc");

/* The proxy's filter refuses the call too, but with another error. */
static bool is_refused(void)
{
    int before = errno;

    if (getsid(0) < 0 && errno == ENOMEM)
        return true;
    errno = before;
    return false;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */
void *malloc(size_t size)
{
    return is_refused() ? NULL : real_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return is_refused() ? NULL : real_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
    return is_refused() ? NULL : real_realloc(old, size);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
