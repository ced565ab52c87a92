/* What the init does once, for the whole sandbox, before any job starts. */
#ifndef GUEST_CONFINE_H
#define GUEST_CONFINE_H

#include "wire/guest.h"

/* Adds to `degraded` the default protections that it could not give. */
bool confine_sandbox(const struct setup *setup, unsigned *degraded, struct error *err);

#endif
