/* Reads a policy file from the disk, with those that it includes. */
#pragma once

#include "base/error.h"
#include "policy/caller.h"
#include "policy/policy.h"

/* Applies policy->call.policy, and lists each file in policy->call.policy_files. */
bool policy_file_load(struct policy *policy, const struct caller *caller, struct error *err);
