/* Text files as editors save them, turned into UTF-8 with plain newlines. */
#pragma once

#include "base/buf.h"

/* Takes UTF-8, UTF-16 and UTF-32, with or without a byte order mark, and any line ends. */
void encoding_decode(struct span file, struct buf *text);
