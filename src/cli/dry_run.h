/* --dry-run: prints what would be run, and makes nothing. */
#ifndef CLI_DRY_RUN_H
#define CLI_DRY_RUN_H

#include "policy/caller.h"
#include "policy/settings.h"

/* Returns the exit status. */
int dry_run(const struct settings *settings, struct caller *caller);

#endif
