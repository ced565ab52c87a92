/* Puts together what a job is to run, and on what terms. */
#ifndef CALLER_REQUEST_H
#define CALLER_REQUEST_H

#include "policy/caller.h"
#include "policy/environment.h"
#include "wire/job.h"

/*
 * In a named sandbox `settings` are merged with the sandbox's, and `own` are this call's alone.
 * Otherwise they are the same. Free the result with launch_free.
 */
void request_build(struct job_request *request, const struct settings *settings,
                   const struct settings *own, const struct caller *caller,
                   const struct environment *environment, const char *workdir);

#endif
