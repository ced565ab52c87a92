/* Keeps --result and --save-output from replacing the policy file, or each other. */
#pragma once

#include "policy/caller.h"
#include "policy/policy.h"

/* Both need caller_identify. */

/* Whether two paths lead to one file, which need not exist yet. NULL is no path.
 * Also true if a failed call leaves that in doubt. */
bool same_file(const struct caller *caller, const char *path, const char *other);
/* Fails if two of the policy's three files are one. */
bool same_file_refuse(const struct policy *policy, const struct caller *caller, struct error *err);
/* The policy file, or the included one, that `path` names too; or NULL. */
const char *same_file_as_policy(const struct caller *caller, const struct call *call,
                                const char *path);
