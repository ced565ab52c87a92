/* The property of policy text. */
#ifndef TESTS_FUZZ_POLICY_H
#define TESTS_FUZZ_POLICY_H

#include "validate.h"

#include "policy/canonical.h"
#include "policy/parse.h"

/* Returns whether the file was a policy at all. */
static inline bool policy_reads_back(struct span file)
{
    struct settings first, second;
    struct buf printed = {0}, again = {0};
    struct error err;

    settings_init(&first);
    settings_init(&second);
    bool ok = policy_parse(&first, file, "file", "/some/where", &err);

    REQUIRE(ok || (starts_with(err.text, "file:") && err.text[5] >= '1' && err.text[5] <= '9'));
    ok = ok && settings_settle(&first, &err);
    if (ok) {
        canonical_text(&first, &printed);
        REQUIRE(is_utf8(buf_span(&printed)));
        REQUIRE(policy_parse(&second, buf_span(&printed), "file", "/else/where", &err));
        REQUIRE(settings_settle(&second, &err));
        canonical_text(&second, &again);
        REQUIRE(same_bufs(&printed, &again));
        /* The defaults of these depend on the mode, so the same text might mean another value. */
        REQUIRE(first.timeout == second.timeout && first.max_output.size == second.max_output.size);
    }
    settings_free(&first);
    settings_free(&second);
    buf_free(&printed);
    buf_free(&again);
    return ok;
}

#endif
