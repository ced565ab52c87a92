/* The caller's stdout and stderr, written without ever keeping the loop from its limits. */
#pragma once

#include "base/loop.h"
#include "output/capture.h"

struct writer_end {
    struct buf pending;
    size_t sent;
    bool is_terminal, may_block;
    bool mid_line; /* the last byte was not a newline */
    int error;     /* the errno of a failed write, after which nothing is written */
};

struct writer {
    struct writer_end ends[STREAMS];
    bool same_file; /* then all goes through the first end, and keeps its order */
};

void writer_init(struct writer *writer);
struct writer_end *writer_end(struct writer *writer, enum stream stream);
/* Writes what it can now, in one call, and keeps the rest. */
void writer_write(struct writer *writer, enum stream stream, struct span bytes);
/* Whether the reader is so far behind that no more should be added. */
bool writer_is_full(const struct writer *writer);
void writer_watch(const struct writer *writer, struct loop *loop);
void writer_step(struct writer *writer, const struct loop *loop);
/* Waits for the reader. Once `interrupt` is readable, or if it is `hurried`, not for long. */
void writer_flush(struct writer *writer, int interrupt, bool hurried);
void writer_free(struct writer *writer);
