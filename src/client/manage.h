/* --start, --stop and --list. Each returns the exit status. */
#pragma once

#include "policy/caller.h"
#include "policy/policy.h"

int manage_start(const struct policy *policy, struct caller *caller);
int manage_stop(const struct policy *policy, struct caller *caller);
int manage_list(const struct policy *policy, struct caller *caller);
