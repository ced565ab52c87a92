/* --normalize: replaces what differs from run to run with fixed placeholders. */
#pragma once

#include "base/buf.h"

/* Adds a cleaned line, normalized. Doing so again changes nothing. */
void normalize_line(const char *line, struct buf *out);
