/* --start, --stop and --list. Each returns the exit status. */
#ifndef NAMED_MANAGE_H
#define NAMED_MANAGE_H

#include "policy/caller.h"
#include "policy/settings.h"

int manage_start(struct settings *settings, struct caller *caller);
int manage_stop(const struct settings *settings, const struct caller *caller);
int manage_list(const struct settings *settings, const struct caller *caller);

#endif
