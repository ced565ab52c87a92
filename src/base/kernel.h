/* What the running kernel can do. */
#pragma once

#include "base/base.h"

/* The Landlock ABI versions that brought what sbxrun uses. */
enum {
    LANDLOCK_WITH_RENAMES = 2,
    LANDLOCK_WITH_TRUNCATION = 3,
    LANDLOCK_WITH_SCOPES = 6,
    LANDLOCK_WITH_SOCKET_PATHS = 9,
};

/* 0 without Landlock, and -1 if the kernel could not be asked. */
int kernel_landlock_version(void);
/* Whether RLIMIT_NPROC counts each user namespace apart, rather than all of a user's processes. */
bool kernel_counts_procs_by_namespace(void);
