#include "output/ring.h"

void ring_init(struct ring *ring, uint64_t limit)
{
    *ring = (struct ring){.limit = (size_t)MIN(limit, SIZE_MAX)};
}

/* The byte at an offset lives at that offset modulo the limit. */
void ring_add(struct ring *ring, struct span bytes)
{
    size_t done = MIN(bytes.len, ring->limit - ring->bytes.len);

    buf_add(&ring->bytes, bytes.data, done);
    if (bytes.len - done > ring->limit)
        done = bytes.len - ring->limit;
    while (done < bytes.len) {
        size_t at = (size_t)((ring->end + done) % ring->limit);
        size_t len = MIN(bytes.len - done, ring->limit - at);

        memcpy(ring->bytes.data + at, bytes.data + done, len);
        done += len;
    }
    ring->end += bytes.len;
}

uint64_t ring_start(const struct ring *ring)
{
    return ring->end - ring->bytes.len;
}

struct span ring_at(const struct ring *ring, uint64_t offset)
{
    if (offset >= ring->end)
        return (struct span){"", 0};
    size_t at = (size_t)(offset % ring->limit);
    return (struct span){ring->bytes.data + at, (size_t)MIN(ring->end - offset, ring->limit - at)};
}

void ring_copy(const struct ring *ring, uint64_t offset, struct buf *out)
{
    for (offset = MAX(offset, ring_start(ring)); offset < ring->end;) {
        struct span part = ring_at(ring, offset);

        buf_add(out, part.data, part.len);
        offset += part.len;
    }
}

void ring_free(struct ring *ring)
{
    buf_free(&ring->bytes);
}
