/* Which options and operands go with which action. */
#ifndef CLI_USAGE_H
#define CLI_USAGE_H

#include "policy/settings.h"

bool usage_check(const struct settings *settings, struct error *err);

#endif
