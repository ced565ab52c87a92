/* bwrap's command line for a mount table. */
#pragma once

#include "policy/view.h"

/* All but bwrap's own name and the init's. `temp` is the path of the temporary directory. */
void arguments_build(const struct mounts *mounts, const struct policy *policy, const char *temp,
                     struct strings *arguments);
