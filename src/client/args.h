/* Reads the command line, and the policy file that it names, into settings. */
#pragma once

#include "policy/caller.h"
#include "policy/policy.h"

/* The settings are not settled yet. Even after a failure they have the format asked for. */
bool args_parse(struct policy *policy, char *const *argv, struct caller *caller, struct error *err);
