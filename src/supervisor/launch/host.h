/* What this machine has: the files that the path rules ask about, and what its kernel can do. */
#pragma once

#include "policy/rules.h"

/* Its `temp` and `unwanted` are left empty. */
struct host host_real(void);
/* Adds the paths of the unix sockets that are bound now. */
bool host_find_sockets(struct strings *paths, struct error *err);

/* Whether the kernel has the calls that the mounter needs: Linux 5.12 does. */
bool host_mounts_by_descriptor(void);
/* Whether RLIMIT_NPROC counts each user namespace apart, rather than all of a user's processes. */
bool host_counts_procs_by_namespace(void);
