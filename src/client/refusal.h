/* Answers a call that is refused before any job exists. */
#pragma once

#include "policy/caller.h"
#include "policy/policy.h"

/* As answer_failure. It saves --result too, so that an old one is not taken for this run's. */
int refusal_answer(const struct policy *policy, struct caller *caller, const char *message);
