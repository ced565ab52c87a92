/* Failures as messages for people, carried up to whoever reports them. */
#pragma once

#include "base/base.h"

struct error {
    char text[2048];
};

/* These return false, so that a function can end with `return fail(...)`. */
static inline bool failed(void)
{
    return false;
}
#define fail(...) (error_set(__VA_ARGS__), failed())
#define fail_errno(...) (error_set_errno(__VA_ARGS__), failed())

/* The arguments may include err->text, to put a context around an earlier message. */
void error_set(struct error *err, const char *format, ...) PRINTF(2, 3);
/* The same, followed by ": " and the meaning of errno. */
void error_set_errno(struct error *err, const char *format, ...) PRINTF(2, 3);
