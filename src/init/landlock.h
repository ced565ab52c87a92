/*
 * A read-only mount does not stop writes to a FIFO or connections to a socket, and what the host
 * mounts later arrives writable. Landlock guards all three.
 */
#pragma once

#include "proto/init.h"

/* One domain for the init and all jobs, so that jobs can reach each other's sockets. */
bool landlock_confine(const struct setup *setup, struct error *err);
