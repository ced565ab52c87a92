/* Guesses from a failed command's output which wall of the sandbox it ran into. */
#ifndef OUTPUT_HINTS_H
#define OUTPUT_HINTS_H

#include "output/outcome.h"

/* The walls that a sandbox has. */
enum wall {
    WALL_READ_ONLY = 1 << 0,
    WALL_NO_NETWORK = 1 << 1,
    WALL_PROXY_ONLY = 1 << 2,
    WALL_NO_USERNS = 1 << 3,
    WALL_FILE_SIZE = 1 << 4,
    WALL_PROCS = 1 << 5,
};

void hints_find(const struct outcome *outcome, const struct capture captures[STREAMS],
                unsigned walls, struct strings *hints);

#endif
