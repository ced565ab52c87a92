/* Which system calls fail inside the sandbox, and putting that in force. */
#pragma once

#include "init/filter.h"

/* The init installs the first, and all inherit it. A job in a named sandbox adds the second. */
extern const struct filter_rule seccomp_sandbox_rules[], seccomp_job_rules[];

bool seccomp_is_available(void);
/* Does nothing where seccomp is not available. On failure errno says why. */
bool seccomp_install(const struct filter_rule *rules, unsigned permit);
