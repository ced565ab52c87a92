/* Answers a call that is refused before any job exists. */
#ifndef CALLER_REFUSAL_H
#define CALLER_REFUSAL_H

#include "policy/caller.h"
#include "policy/settings.h"

/* As answer_failure. It saves --result too, so that an old one is not taken for this run's. */
int refusal_answer(const struct settings *settings, struct caller *caller, const char *message);

#endif
