/* Loads the policy file that the settings name. */
#pragma once

#include "policy/caller.h"
#include "policy/policy.h"

bool policy_file_load(struct policy *policy, const struct caller *caller, struct error *err);
