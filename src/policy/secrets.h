/* The stores of keys, tokens, passwords and history that are hidden by default. */
#pragma once

#include "base/strings.h"
#include "policy/caller.h"

/* Adds those that may exist, but for other people's that the command could not read anyway. */
bool secrets_find(const struct caller *caller, struct strings *paths, struct error *err);
