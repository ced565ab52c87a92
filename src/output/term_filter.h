/* Makes untrusted output safe for a terminal: text, line ends, tabs and colours pass. */
#pragma once

#include "output/escape.h"

struct term_filter {
    struct escape_scanner scanner;
    bool colours;  /* whether they pass */
    bool coloured; /* whether any did */
};

void term_filter_add(struct term_filter *filter, struct span input, struct buf *out);
/* Ends the untrusted text, and leaves the terminal in its plain colours. */
void term_filter_finish(struct term_filter *filter, struct buf *out);
