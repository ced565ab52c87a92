#include "base/random.h"

#include "base/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

void random_name(char name[RANDOM_NAME_SIZE], const char *prefix)
{
    uint64_t number;

    /* Early in a boot, the kernel may have no random bytes to give yet. */
    if (getrandom(&number, sizeof(number), GRND_NONBLOCK) != sizeof(number))
        number = clock_now() ^ clock_cpu() << 32;
    snprintf(name, RANDOM_NAME_SIZE, "%s%016" PRIx64, prefix, number);
}
