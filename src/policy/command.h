/* Turns the operands into the program and arguments that are run. */
#ifndef POLICY_COMMAND_H
#define POLICY_COMMAND_H

#include "policy/caller.h"
#include "policy/settings.h"

void command_arguments(const struct settings *settings, const struct call *call,
                       const struct caller *caller, struct strings *argv);
/* Adds words so that a shell would read them back. Controls are spelled out, so it is one line. */
void command_quote(const struct strings *words, struct buf *out);

#endif
