/* A client that follows a job to its result: one that it starts, attaches to or waits for. */
#pragma once

#include "client/connection.h"
#include "policy/policy.h"

/*
 * Sends the question, which is ASK_RUN, ASK_ATTACH or ASK_WAIT, and returns the exit status.
 * `settings` take on what the job's own settings decide.
 */
int follow_job(struct connection *connection, struct control_message *question,
               struct policy *policy, struct caller *caller);
