/* The stores of keys, tokens, passwords and history that are hidden by default. */
#pragma once

#include "policy/caller.h"

/* Adds every place where this caller may have one: to `patterns` if it has a wildcard. */
void secrets_list(const struct caller *caller, struct strings *paths, struct strings *patterns);
/* What a mask on this one must show for its tool to parse it, or NULL if nothing will do. */
const char *secrets_empty_text(const char *path);
