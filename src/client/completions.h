/* Completion scripts for shells, from the table of options. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

bool completions_text(const char *shell, struct buf *out, struct error *err);
