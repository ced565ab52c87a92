/* Which options and operands go with which action. */
#pragma once

#include "policy/policy.h"

bool usage_check(const struct policy *policy, struct error *err);
