/*
 * Both ends of one stream, in memory that depends on the cap alone. The first bytes fill `head`,
 * and the rest pass through the ring `tail`, so the middle of a long stream is only counted.
 */
#pragma once

#include "output/ring.h"
#include "proto/types.h"

struct capture {
    struct buf head;
    struct ring tail; /* what came after the head, or after the last skip */
    uint64_t total;
};

void capture_init(struct capture *capture, struct cap cap);
void capture_add(struct capture *capture, struct span bytes);
/* Counts bytes that were discarded, once the head is full and with a whole tail still to come. */
void capture_skip(struct capture *capture, uint64_t len);
/* How many bytes lie between the head and what the tail holds. */
uint64_t capture_gap(const struct capture *capture);
/* Adds the last bytes of the stream: `len` of them, or as many as are held without a gap. */
void capture_last(const struct capture *capture, size_t len, struct buf *out);
void capture_free(struct capture *capture);
