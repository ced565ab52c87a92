/* What the init does once, for the whole sandbox, before any job starts. */
#pragma once

#include "proto/init.h"

/* Adds to `degraded` the default protections that it could not give. */
bool confine_sandbox(const struct setup *setup, unsigned *degraded, struct error *err);
