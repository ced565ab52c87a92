/* Completion scripts for shells, from the table of options. */
#ifndef CLI_COMPLETIONS_H
#define CLI_COMPLETIONS_H

#include "sys/buf.h"
#include "sys/error.h"

bool completions_text(const char *shell, struct buf *out, struct error *err);

#endif
