/* --doctor: tries each mechanism in a real sandbox, and reports. */
#pragma once

#include "policy/caller.h"
#include "policy/policy.h"

/* Returns 0 if ordinary runs work here, else 1. */
int doctor_run(const struct policy *asked, struct caller *caller);
