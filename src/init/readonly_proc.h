/*
 * Root owns the host's device nodes and the kernel's files in /proc, and an owner needs no
 * capability to chmod them or write to them. So for root, they become read-only mounts.
 */
#pragma once

#include "base/error.h"

/* `sealed` becomes false if a security policy forbids mounting. */
bool readonly_proc_and_dev(bool *sealed, struct error *err);
