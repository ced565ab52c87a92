/* Gathers what the hints and --explain need to know of this call, beside the job's result. */
#pragma once

#include "output/captures.h"
#include "output/result.h"
#include "policy/policy.h"
#include "proto/init.h"

struct advisory {
    struct strings unpassed; /* names of variables, sorted; only under --explain */
    bool names_descriptor;   /* as a process substitution does */
};

void advisory_learn(struct advisory *advisory, const struct command *command);
/* Adds the hints that are guessed from the output. */
void advisory_guess(const struct advisory *advisory, const struct policy *policy,
                    const struct captures *captures, struct result *result);
