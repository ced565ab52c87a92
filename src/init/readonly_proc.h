/*
 * Root owns the host's device nodes and the kernel's files in /proc, and an owner needs no
 * capability to chmod them or write to them. So for root, they become read-only mounts.
 */
#pragma once

#include "proto/init.h"

/* If a security policy forbids mounting, it succeeds and adds a bit to `degraded`. */
bool readonly_proc_and_dev(unsigned *degraded, struct error *err);
