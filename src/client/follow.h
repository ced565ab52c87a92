/*
 * Follows a job in a named sandbox to its result: the job's output goes to the console, and the
 * console's orders go to the job. A client that did not start the job gives it no orders.
 */
#pragma once

#include "client/in_sandbox.h"

/* Sends the question, which is ASK_RUN, ASK_ATTACH or ASK_WAIT, and returns the exit status. */
int follow_job(struct client *client);
