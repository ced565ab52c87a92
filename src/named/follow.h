/* A client that follows a job to its result: one that it starts, attaches to or waits for. */
#ifndef NAMED_FOLLOW_H
#define NAMED_FOLLOW_H

#include "named/link.h"
#include "policy/settings.h"

/*
 * Sends the question, which is ASK_RUN, ASK_ATTACH or ASK_WAIT, and returns the exit status.
 * `settings` take on what the job's own settings decide.
 */
int follow_job(struct link *link, struct control_message *question, struct settings *settings,
               struct caller *caller);

#endif
