/* Failures as messages for people, carried up to the function that prints them. */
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
#define error_set(err, ...) error_format(err, false, __VA_ARGS__)
/* The same, followed by ": " and the meaning of errno. */
#define error_set_errno(err, ...) error_format(err, true, __VA_ARGS__)
void error_format(struct error *err, bool with_errno, const char *format, ...) PRINTF(3, 4);
