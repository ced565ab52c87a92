/* Makes untrusted output safe for a terminal: text, line ends, tabs and colours pass. */
#ifndef OUTPUT_TAME_H
#define OUTPUT_TAME_H

#include "output/escape.h"

struct tamer {
    struct escape_scanner scanner;
    bool colours;  /* whether they pass */
    bool coloured; /* whether any did */
};

void tame(struct tamer *tamer, struct span input, struct buf *out);
/* Ends the untrusted text, and leaves the terminal in its plain colours. */
void tame_finish(struct tamer *tamer, struct buf *out);

#endif
