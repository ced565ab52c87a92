/* --normalize: replaces what differs from run to run with fixed placeholders. */
#ifndef OUTPUT_NORMALIZE_H
#define OUTPUT_NORMALIZE_H

#include "sys/buf.h"

/* Adds a cleaned line, normalized. Doing so again changes nothing. */
void normalize_line(const char *line, struct buf *out);

#endif
