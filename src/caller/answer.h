/* What sbxrun prints when it runs no job. Each function returns the exit status. */
#ifndef CALLER_ANSWER_H
#define CALLER_ANSWER_H

#include "policy/caller.h"
#include "policy/settings.h"

/* Prints the text, and frees it. */
int answer_text(struct buf *text);
/* --digest or --print-policy. */
int answer_policy(const struct settings *settings, enum action action);
/* Reports a failure of sbxrun's own in the format asked for. Allocates nothing. */
int answer_failure(const struct settings *settings, const char *message);
/* The same for a run that is refused. It saves --result too, lest an old one be taken for this. */
int answer_refusal(const struct settings *settings, struct caller *caller, const char *message);

#endif
