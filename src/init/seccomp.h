/* Which system calls fail inside the sandbox. */
#pragma once

#include "confine/seccomp.h"

/* The init installs the first, and all inherit it. A job in a named sandbox adds the second. */
extern const struct filter_rule seccomp_sandbox_rules[], seccomp_job_rules[];
/* A job under --explain adds these. */
extern const struct filter_rule seccomp_watched_rules[];
