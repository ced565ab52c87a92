/* Turns the operands into the program and arguments that are run. */
#pragma once

#include "policy/caller.h"
#include "policy/policy.h"

void command_arguments(const struct policy *policy, const struct call *call,
                       const struct caller *caller, struct strings *argv);
/* Adds words so that a shell would read them back. Controls are spelled out, so it is one line. */
void command_quote(const struct strings *words, struct buf *out);
