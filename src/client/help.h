/* --help, from the table of options. */
#pragma once

#include "base/buf.h"

void help_text(struct buf *out);
