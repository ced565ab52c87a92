#include "base/clock.h"

#include <time.h>

static uint64_t microseconds(clockid_t clock)
{
    struct timespec now = {0};

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

uint64_t clock_now(void)
{
    return microseconds(CLOCK_BOOTTIME);
}

uint64_t clock_after(uint64_t instant, uint64_t ms)
{
    return ms >= (NEVER - instant) / 1000 ? NEVER : instant + ms * 1000;
}

uint64_t clock_date(void)
{
    return microseconds(CLOCK_REALTIME) / 1000;
}

uint64_t clock_cpu(void)
{
    return microseconds(CLOCK_THREAD_CPUTIME_ID);
}
