/* One option's field of a policy, set from text and turned back into text. */
#pragma once

#include "policy/options.h"

/*
 * `base` is the real directory of relative paths, or NULL if it is gone. A switch takes yes or no.
 * The error gives the cause alone. A list only grows: call policy_drop_repeats after the last.
 */
bool field_set(struct policy *policy, const struct option_spec *option, const char *text,
               const char *base, struct error *err);
/* The canonical spelling of each value: none for an unset text, many for a list. */
struct strings field_values(const struct policy *policy, const struct option_spec *option);
/* A path as a field holds it, to free; NULL if it is invalid. */
char *field_spell_path(const char *text, const char *base, struct error *err);
void field_drop_repeats(struct policy *policy, const struct option_spec *option);
void field_free(struct policy *policy, const struct option_spec *option);
