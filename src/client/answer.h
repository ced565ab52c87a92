/* What sbxrun prints when it runs no job. Each function returns the exit status. */
#pragma once

#include "policy/caller.h"
#include "policy/policy.h"

/* Prints the text, and frees it. */
int answer_text(struct buf *text);
typedef void text_maker(const struct policy *policy, struct buf *out);
int answer_with(text_maker *make, const struct policy *policy);
/* Reports a failure of sbxrun's own in the format asked for. Allocates nothing. */
int answer_failure(const struct policy *policy, const char *message);
/* The same, and saves it as --result too, so that an old result is not taken for this run's. */
int answer_refusal(const struct policy *policy, struct caller *caller, const char *message);
