/* --help, from the table of options. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "sys/buf.h"

void help_text(struct buf *out);

#endif
