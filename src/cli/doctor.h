/* --doctor: tries each mechanism in a real sandbox, and reports. */
#ifndef CLI_DOCTOR_H
#define CLI_DOCTOR_H

#include "policy/caller.h"
#include "policy/settings.h"

/* Returns 0 if ordinary runs work here, else 1. */
int doctor_run(const struct settings *asked, struct caller *caller);

#endif
