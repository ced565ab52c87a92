/* Reads the command line, and the policy file that it names, into a policy. */
#pragma once

#include "policy/caller.h"
#include "policy/policy.h"

/* Does not call policy_finish. Even after a failure the policy has the format asked for. */
bool args_parse(struct policy *policy, char *const *argv, struct caller *caller, struct error *err);
