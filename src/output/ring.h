/* The last bytes of a stream, up to a limit. It takes memory only as it fills. */
#pragma once

#include "base/buf.h"

struct ring {
    struct buf bytes;
    size_t limit;
    uint64_t end; /* how many bytes were ever added */
};

void ring_init(struct ring *ring, uint64_t limit);
void ring_add(struct ring *ring, struct span bytes);
/* The offset of the oldest byte held. */
uint64_t ring_start(const struct ring *ring);
/* The bytes from a held offset that lie together in memory; empty at the end. */
struct span ring_at(const struct ring *ring, uint64_t offset);
/* Adds all that is held from an offset on. */
void ring_copy(const struct ring *ring, uint64_t offset, struct buf *out);
void ring_free(struct ring *ring);
