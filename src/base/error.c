#include "base/error.h"

#include <bsd/string.h>
#include <stdarg.h>
#include <stdio.h>

void error_format(struct error *err, bool with_errno, const char *format, ...)
{
    int cause = errno;
    struct error fresh;
    va_list args;

    va_start(args, format);
    vsnprintf(fresh.text, sizeof(fresh.text), format, args);
    va_end(args);
    if (with_errno) {
        strlcat(fresh.text, ": ", sizeof(fresh.text));
        strlcat(fresh.text, strerror(cause), sizeof(fresh.text));
        if (cause == EMFILE)
            strlcat(fresh.text, "; raise the limit with ulimit -n", sizeof(fresh.text));
    }
    *err = fresh;
    errno = cause;
}
