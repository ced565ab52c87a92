/* The canonical text of a policy and its digest. Users store both, so neither may ever change. */
#ifndef POLICY_CANONICAL_H
#define POLICY_CANONICAL_H

#include "policy/settings.h"

#define DIGEST_SIZE (sizeof("sha256:") + 64)

/* The settings are settled. */
void canonical_text(const struct settings *settings, struct buf *text);
void canonical_digest(const struct settings *settings, char digest[DIGEST_SIZE]);
/* Passes if `expected` is NULL. */
bool digest_check(const char *digest, const char *expected, struct error *err);

#endif
