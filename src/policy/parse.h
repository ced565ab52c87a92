/* Reads the text of a policy file: lines of "key = value", where the keys are long options. */
#pragma once

#include "policy/policy.h"

#define POLICY_VERSION "1"

/* `name` is for errors, and `base` is the directory of relative paths. */
bool policy_parse(struct policy *policy, struct span file, const char *name, const char *base,
                  struct error *err);
