/* The actions on saved changes. Each returns the exit status. */
#pragma once

#include "policy/caller.h"
#include "policy/policy.h"

int review_diff(const struct policy *policy, struct caller *caller);
int review_apply(const struct policy *policy, struct caller *caller);
