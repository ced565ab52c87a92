/*
 * The caller's stdout and stderr. What a slow reader does not take at once is queued, so that the
 * loop goes on enforcing limits. A job's output is filtered on its way to a terminal.
 */
#pragma once

#include "base/loop.h"
#include "output/capture.h"
#include "output/term_filter.h"

struct writer_end {
    struct buf pending;
    size_t sent;
    bool is_terminal, may_block;
    bool mid_line; /* the last byte was not a newline */
    int error;     /* the errno of a failed write, after which nothing is written */
};

struct writer {
    struct writer_end ends[STREAMS];
    bool same_file;  /* then all goes through the first end, and keeps its order */
    bool unfiltered; /* control sequences pass, even to a terminal */
    struct term_filter filters[STREAMS];
    struct buf filtered;
};

void writer_init(struct writer *writer, bool unfiltered);
struct writer_end *writer_end(struct writer *writer, enum stream stream);
/* For sbxrun's own bytes, which are not filtered. Writes what it can now, and queues the rest. */
void writer_write(struct writer *writer, enum stream stream, struct span bytes);
/* For a job's bytes, which are untrusted. */
void writer_output(struct writer *writer, enum stream stream, struct span bytes);
/* Leaves a terminal in its plain colours. */
void writer_end_output(struct writer *writer);
/* One "sbxrun: " line, which starts on a line of its own. */
void writer_note(struct writer *writer, const char *format, ...) PRINTF(2, 3);
/* Whether the reader is so far behind that no more should be added. */
bool writer_is_full(const struct writer *writer);
void writer_watch(const struct writer *writer, struct loop *loop);
void writer_step(struct writer *writer, const struct loop *loop);
/* Waits for the reader. Once `interrupt` is readable, or if it is `hurried`, not for long. */
void writer_flush(struct writer *writer, int interrupt, bool hurried);
void writer_free(struct writer *writer);
