/* Everything that is done with --in NAME. */
#pragma once

#include "policy/caller.h"
#include "policy/policy.h"

/* `own` are this call's settings, not settled. Returns the exit status. */
int in_sandbox_run(const struct policy *own, struct caller *caller);
