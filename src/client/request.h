/* Puts together what a job is to run, and under which limits. */
#pragma once

#include "policy/caller.h"
#include "policy/environment.h"
#include "proto/job.h"

/*
 * In a named sandbox `policy` is merged with the sandbox's, and `own` is this call's alone.
 * Otherwise they are the same.
 */
void request_build(struct job_request *request, const struct policy *policy,
                   const struct policy *own, const struct caller *caller,
                   const struct environment *environment, const char *workdir);
void request_free(struct job_request *request);
