/* The caller's stdout and stderr, written without ever keeping the loop from its limits. */
#ifndef CALLER_OUTLET_H
#define CALLER_OUTLET_H

#include "output/capture.h"
#include "sys/loop.h"

struct outlet_end {
    struct buf pending;
    size_t sent;
    bool is_terminal, may_block;
    bool mid_line; /* the last byte was not a newline */
    int error;     /* the errno of a failed write, after which nothing is written */
};

struct outlet {
    struct outlet_end ends[STREAMS];
    bool same_file; /* then all goes through the first end, and keeps its order */
};

void outlet_init(struct outlet *outlet);
struct outlet_end *outlet_end(struct outlet *outlet, enum stream stream);
/* Writes what it can now, in one call, and keeps the rest. */
void outlet_write(struct outlet *outlet, enum stream stream, struct span bytes);
/* Whether the reader is so far behind that no more should be added. */
bool outlet_is_full(const struct outlet *outlet);
void outlet_watch(const struct outlet *outlet, struct loop *loop);
void outlet_step(struct outlet *outlet, const struct loop *loop);
/* Waits for the reader. Once `interrupt` is readable, or if it is `hurried`, not for long. */
void outlet_flush(struct outlet *outlet, int interrupt, bool hurried);
void outlet_free(struct outlet *outlet);

#endif
