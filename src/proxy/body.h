/* Finds where a request's body ends, so that nothing after it is passed on unchecked. */
#pragma once

#include "base/base.h"

/* All zeroes is a body that has ended. */
struct body {
    enum body_state {
        BODY_ENDED,
        BODY_BROKEN,
        BODY_COUNTED,
        BODY_SIZE_START,
        BODY_SIZE,
        BODY_EXTENSION,
        BODY_SIZE_LF,
        BODY_CHUNK,
        BODY_CHUNK_CR,
        BODY_CHUNK_LF,
        BODY_TRAILER_START,
        BODY_TRAILER,
        BODY_TRAILER_LF,
        BODY_LAST_LF,
    } state;
    uint64_t left;
};

struct body body_counted(uint64_t len);
struct body body_chunked(void);
/* Whether it has neither ended nor broken. */
bool body_is_open(const struct body *body);
/* How many of these next bytes belong to the body. */
size_t body_take(struct body *body, struct span bytes);
