/*
 * The caller's stdout and stderr. What a slow reader does not take at once is queued, so that the
 * loop goes on enforcing limits. A job's output is filtered on its way to a terminal.
 */
#pragma once

#include "base/error.h"
#include "client/file_worker.h"
#include "output/capture.h"
#include "output/term_filter.h"

struct writer_end {
    struct buf pending;
    size_t sent;
    struct file_worker *worker; /* if there is one, it has the queue instead */
    bool is_terminal, is_file;
    bool mid_line; /* the last byte was not a newline */
    int error;     /* the errno of a failed write, after which nothing is written */
};

struct writer {
    struct writer_end ends[STREAMS];
    bool same_file;  /* then all goes through the first end, and keeps its order */
    bool unfiltered; /* control sequences pass, even to a terminal */
    struct term_filter filters[STREAMS];
    struct buf filtered;
    int interrupt;       /* becomes readable when the run is cancelled, or is -1 */
    bool hurried;        /* the run was cancelled */
    uint64_t hurried_us; /* how long it has waited for the reader since */
};

void writer_init(struct writer *writer, bool unfiltered);
/* Call it before writing from within the loop. Without it, a write waits for a stalled file. */
bool writer_start_workers(struct writer *writer, struct error *err);
struct writer_end *writer_end(struct writer *writer, enum stream stream);
/* For sbxrun's own bytes, which are not filtered. Writes what it can now, and queues the rest. */
void writer_write(struct writer *writer, enum stream stream, struct span bytes);
/* For a job's bytes, which are untrusted. */
void writer_output(struct writer *writer, enum stream stream, struct span bytes);
/* Leaves a terminal in its plain colours. */
void writer_end_output(struct writer *writer);
/* One "sbxrun: " line, which starts on a line of its own. */
void writer_note(struct writer *writer, const char *format, ...) PRINTF(2, 3);
/* How many bytes wait for the readers. */
size_t writer_backlog(const struct writer *writer);
void writer_watch(const struct writer *writer, struct loop *loop);
void writer_step(struct writer *writer, const struct loop *loop);
/* Waits for the reader; once it is hurried, for a second in all. */
void writer_flush(struct writer *writer);
void writer_free(struct writer *writer);
