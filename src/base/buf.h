/* A growing byte buffer. All zeroes is an empty one. */
#pragma once

#include "base/base.h"

#define AUTO_BUF AUTO(buf_free)

struct buf {
    char *data; /* followed by a NUL, once anything was added */
    size_t len, room;
};

/* Room for `len` more bytes, at the returned address; buf_commit says how many were filled. */
char *buf_reserve(struct buf *buf, size_t len);
void buf_commit(struct buf *buf, size_t len);

void buf_add(struct buf *buf, const void *data, size_t len);
void buf_puts(struct buf *buf, const char *text);
void buf_putc(struct buf *buf, char byte);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF(2, 3);
void buf_base64(struct buf *buf, struct span bytes);

/* Removes the first `len` bytes. */
void buf_drop(struct buf *buf, size_t len);
void buf_truncate(struct buf *buf, size_t len);
/* Leaves it empty, and preserves errno. */
void buf_free(struct buf *buf);

/* The contents; never NULL. */
const char *buf_text(const struct buf *buf);
struct span buf_span(const struct buf *buf);
