/* Finds out who the caller is. */
#pragma once

#include "policy/caller.h"

/* Also makes the umask private, for the files that sbxrun keeps for itself. */
void caller_init(struct caller *caller);
/* Finds the home. It is a step apart, since a lookup may be slow and not every action needs it. */
void caller_identify(struct caller *caller);
