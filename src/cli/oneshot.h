/* A run in a sandbox of its own, and --dry-run. Both return the exit status. */
#ifndef CLI_ONESHOT_H
#define CLI_ONESHOT_H

#include "policy/caller.h"
#include "policy/settings.h"

int oneshot_run(const struct settings *settings, const char *digest, struct caller *caller);
int oneshot_describe(const struct settings *settings, struct caller *caller);

#endif
