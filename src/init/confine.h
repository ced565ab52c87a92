/*
 * The namespaces and the mounts are made, and bwrap has set no_new_privs. The init adds the rest of
 * the confinement to itself before any job starts. Every job inherits it, and none can undo it.
 */
#pragma once

#include "proto/init.h"

/* Adds to `degraded` the default protections that it could not give. */
bool confine_sandbox(const struct setup *setup, unsigned *degraded, struct error *err);
