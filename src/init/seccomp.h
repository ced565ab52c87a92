/* Puts the filter in force, on machines that it was written for. */
#pragma once

#include <stdbool.h>

bool seccomp_is_available(void);
/* These do nothing where it is not available. On failure errno says why. */
bool seccomp_confine(unsigned permit);
/* For a job in a shared sandbox, on top of that. */
bool seccomp_pin_job_id(void);
