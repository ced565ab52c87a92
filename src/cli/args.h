/* Reads the command line, and the policy file that it names, into settings. */
#ifndef CLI_ARGS_H
#define CLI_ARGS_H

#include "policy/caller.h"
#include "policy/settings.h"

/* The settings are not settled yet. Even after a failure they have the format asked for. */
bool args_parse(struct settings *settings, char *const *argv, struct caller *caller,
                struct error *err);

#endif
