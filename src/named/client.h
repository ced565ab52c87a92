/* Everything that is done with --in NAME. */
#ifndef NAMED_CLIENT_H
#define NAMED_CLIENT_H

#include "policy/caller.h"
#include "policy/settings.h"

/* `own` are this call's settings, not settled. Returns the exit status. */
int client_run(const struct settings *own, struct caller *caller);

#endif
