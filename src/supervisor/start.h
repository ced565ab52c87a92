/* Brings a sandbox up, or says why it cannot be. */
#pragma once

#include "supervisor/sandbox.h"

/*
 * Returns once the sandbox is confined and takes jobs. It gives up when `interrupt`, which may be
 * -1, becomes readable. Call sandbox_end either way.
 */
bool sandbox_start(struct sandbox *sandbox, const struct policy *policy, struct caller *caller,
                   int interrupt, struct error *err);
