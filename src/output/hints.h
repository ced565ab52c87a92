/* Guesses from a failed command's output which restriction of the sandbox it ran into. */
#pragma once

#include "output/capture.h"
#include "output/result.h"

enum restriction {
    RESTRICT_READ_ONLY = 1 << 0,
    RESTRICT_NO_NETWORK = 1 << 1,
    RESTRICT_PROXY_ONLY = 1 << 2,
    RESTRICT_NO_USERNS = 1 << 3,
    RESTRICT_FILE_SIZE = 1 << 4,
    RESTRICT_PROCS = 1 << 5,
};

void hints_find(const struct result *result, const struct capture captures[STREAMS],
                unsigned restrictions, struct strings *hints);
