/* What sbxrun prints when it runs no job. Each function returns the exit status. */
#pragma once

#include "policy/policy.h"

/* Prints the text, and frees it. */
int answer_text(struct buf *text);
/* --digest or --print-policy. */
int answer_policy(const struct policy *policy, enum action action);
/* Reports a failure of sbxrun's own in the format asked for. Allocates nothing. */
int answer_failure(const struct policy *policy, const char *message);
/* Adds the JSON line for such a failure. */
void answer_json_failure(const char *message, bool as_event, struct buf *out);
