/* What sbxrun says about itself. The help and the completions come from the table of options. */
#pragma once

#include "policy/caller.h"
#include "policy/policy.h"

void help_text(const struct policy *policy, struct buf *out);
void version_text(const struct policy *policy, struct buf *out);
/* Returns the exit status. */
int completions_print(const struct policy *policy, struct caller *caller);
