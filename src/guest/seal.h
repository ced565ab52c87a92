/*
 * Root owns the host's device nodes and the kernel's files in /proc, and an owner needs no
 * capability to chmod them or write to them. So for root, they become read-only mounts.
 */
#ifndef GUEST_SEAL_H
#define GUEST_SEAL_H

#include "sys/error.h"

/* `sealed` becomes false if a security policy forbids mounting. */
bool seal_host_files(bool *sealed, struct error *err);

#endif
