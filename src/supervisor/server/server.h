/* The supervisor of a named sandbox: the same as a one-shot run's, kept alive, with clients. */
#pragma once

#include "policy/caller.h"
#include "policy/policy.h"

/* In a fresh child. Tells `starter` TELL_DONE once the sandbox is ready, or TELL_REFUSED. */
_Noreturn void server_main(struct policy *policy, const struct caller *caller, int starter);
