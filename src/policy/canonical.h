/* The canonical text of a policy and its digest. Users store both, so neither may ever change. */
#pragma once

#include "policy/policy.h"

#define DIGEST_SIZE (sizeof("sha256:") + 64)

/* The policy has been through policy_finish. */
void canonical_text(const struct policy *policy, struct buf *text);
void canonical_digest(const struct policy *policy, char digest[DIGEST_SIZE]);
/*
 * The settings that were given, even at their defaults, and none that another implies: a policy
 * file over which more options can be laid. It too leaves out the format.
 */
void given_text(const struct policy *policy, struct buf *text);
/* Passes if `expected` is NULL. */
bool digest_check(const char *digest, const char *expected, struct error *err);
