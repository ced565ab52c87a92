/* A run in a sandbox of its own. */
#ifndef CLI_ONESHOT_H
#define CLI_ONESHOT_H

#include "policy/caller.h"
#include "policy/settings.h"

/* Returns the exit status. */
int oneshot_run(const struct settings *settings, const char *digest, struct caller *caller);

#endif
