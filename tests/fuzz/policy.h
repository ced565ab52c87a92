/* The property of policy text. */
#ifndef TESTS_FUZZ_POLICY_H
#define TESTS_FUZZ_POLICY_H

#include "validate.h"

#include "policy/canonical.h"
#include "policy/parse.h"

/* Returns whether the file was a policy at all. */
static inline bool policy_reads_back(struct span file)
{
    struct policy first, second;
    struct buf printed = {0}, again = {0};
    struct error err;

    policy_init(&first);
    policy_init(&second);
    bool ok = policy_parse(&first, file, "file", "/some/where", &err);

    REQUIRE(ok || (starts_with(err.text, "file:") && err.text[5] >= '1' && err.text[5] <= '9'));
    ok = ok && policy_finish(&first, &err);
    if (ok) {
        canonical_text(&first, &printed);
        REQUIRE(is_utf8(buf_span(&printed)));
        REQUIRE(policy_parse(&second, buf_span(&printed), "file", "/else/where", &err));
        REQUIRE(policy_finish(&second, &err));
        canonical_text(&second, &again);
        REQUIRE(same_bufs(&printed, &again));
        /* The defaults of these depend on the mode, so the same text might mean another value. */
        REQUIRE(first.timeout == second.timeout && first.max_output.size == second.max_output.size);
    }
    policy_free(&first);
    policy_free(&second);
    buf_free(&printed);
    buf_free(&again);
    return ok;
}

#endif
