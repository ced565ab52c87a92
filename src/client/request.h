/* Puts together what a job is to run, and on what terms. */
#pragma once

#include "policy/caller.h"
#include "policy/environment.h"
#include "proto/job.h"

/*
 * In a named sandbox `settings` are merged with the sandbox's, and `own` are this call's alone.
 * Otherwise they are the same. Free the result with command_free.
 */
void request_build(struct job_request *request, const struct policy *policy,
                   const struct policy *own, const struct caller *caller,
                   const struct environment *environment, const char *workdir);
