/* --clean: turns terminal output into the lines that it would leave on the screen. */
#pragma once

#include "output/escape.h"

/* A longer line is passed on in pieces, and a redraw reaches only the last piece. */
#define CLEAN_LINE_CELLS 65536

struct clean_cell {
    char bytes[UTF8_LONGEST];
    uint8_t len;
};

/* All zeroes is the state at the start of a stream. */
struct cleaner {
    struct escape_scanner scanner;
    bool normalize; /* also apply normalize_line */
    struct clean_cell *cells;
    size_t count, room, cursor;
    size_t indent; /* the cells before it are blank, as are all from `count` on */
    struct buf line;
};

/* Adds the lines that `input` completes. */
void clean(struct cleaner *cleaner, struct span input, struct buf *out);
/* Adds the unfinished last line. */
void clean_finish(struct cleaner *cleaner, struct buf *out);
void clean_free(struct cleaner *cleaner);
