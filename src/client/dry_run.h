/* --dry-run: prints what would be run, and makes nothing. */
#pragma once

#include "policy/caller.h"
#include "policy/policy.h"

/* Returns the exit status. */
int dry_run(const struct policy *policy, struct caller *caller);
