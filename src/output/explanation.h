/* What --explain prints for people: a table of what was blocked, then one line of options. */
#pragma once

#include "base/buf.h"
#include "output/blocked.h"

#define EXPLANATION_ROWS 20

struct explanation {
    const struct blocked *blocked;
    const struct strings *unpassed; /* the names of the caller's variables that the job lacked */
    bool is_named;                  /* so options go to --start */
};

/* Adds whole lines, with at most this many rows. With none, the variables are left out too. */
void explanation_text(const struct explanation *explanation, size_t rows, struct buf *out);
