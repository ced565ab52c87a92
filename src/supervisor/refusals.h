/* Puts the network's refusals into words, with the option that would allow each. */
#pragma once

#include "output/result.h"
#include "policy/policy.h"
#include "proto/proxy.h"

/* Adds one of the proxy's refusals to a result. It takes nothing from `text` but endpoints. */
void refusal_note(struct result *result, enum proxy_type type, struct span text);
/* Adds a connection that the watcher saw, unless the policy allows it. */
void refusal_note_dialled(struct result *result, struct block *block, const struct policy *policy,
                          const struct strings *stand_ins);
