/* Puts the network's refusals into words, with the option that would allow each. */
#pragma once

#include "output/result.h"
#include "proto/proxy.h"

/* Adds one of the proxy's refusals to a result. It takes nothing from `text` but endpoints. */
void refusal_note(struct result *result, enum proxy_type type, struct span text);
