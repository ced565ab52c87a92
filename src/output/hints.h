/* Which restriction of the sandbox a failed command ran into: guessed from its output, or known. */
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
    RESTRICT_NO_TERMINAL = 1 << 6,
    RESTRICT_OVERLAY = 1 << 7,
    RESTRICT_DESCRIPTORS = 1 << 8, /* the command names a descriptor that was not passed */
    RESTRICT_NO_MOUNTS = 1 << 9,   /* though user namespaces are permitted */
    RESTRICT_APPARMOR = 1 << 10,   /* the same */
};

/* `written_file` is a regular file that --write names, or NULL. */
void hints_guess(const struct result *result, const struct capture captures[STREAMS],
                 unsigned restrictions, const char *written_file, struct strings *hints);
/* Adds the first few entries of the result's `blocked`. */
void hints_from_blocked(const struct result *result, struct strings *hints);
