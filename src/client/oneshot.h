/* A run in a sandbox of its own. */
#pragma once

#include "policy/caller.h"
#include "policy/policy.h"

/* Returns the exit status. */
int oneshot_run(const struct policy *policy, struct caller *caller);

/* --dry-run: prints what that would run, and makes nothing. */
int dry_run(const struct policy *policy, struct caller *caller);
