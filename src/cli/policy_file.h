/* Loads the policy file that the settings name. */
#ifndef CLI_POLICY_FILE_H
#define CLI_POLICY_FILE_H

#include "policy/caller.h"
#include "policy/settings.h"

bool policy_file_load(struct settings *settings, const struct caller *caller, struct error *err);

#endif
