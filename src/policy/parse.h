/* Reads the text of a policy file into settings. */
#ifndef POLICY_PARSE_H
#define POLICY_PARSE_H

#include "policy/settings.h"

#define POLICY_VERSION "1"

/* `name` is for errors, and `base` is the directory of relative paths. */
bool policy_parse(struct settings *settings, struct span file, const char *name, const char *base,
                  struct error *err);

#endif
