#include "base/error.h"

#include <bsd/string.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

static void PRINTF(2, 0) set(struct error *err, const char *format, va_list args)
{
    struct error fresh;

    vsnprintf(fresh.text, sizeof(fresh.text), format, args);
    *err = fresh;
}

void error_set(struct error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    set(err, format, args);
    va_end(args);
}

void error_set_errno(struct error *err, const char *format, ...)
{
    int cause = errno;
    va_list args;

    va_start(args, format);
    set(err, format, args);
    va_end(args);
    strlcat(err->text, ": ", sizeof(err->text));
    strlcat(err->text, strerror(cause), sizeof(err->text));
    if (cause == EMFILE)
        strlcat(err->text, "; raise the limit with ulimit -n", sizeof(err->text));
    errno = cause;
}
