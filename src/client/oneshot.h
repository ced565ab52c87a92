/* A run in a sandbox of its own. */
#pragma once

#include "policy/caller.h"
#include "policy/policy.h"

/* Returns the exit status. */
int oneshot_run(const struct policy *policy, const char *digest, struct caller *caller);
