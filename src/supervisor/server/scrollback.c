#include "supervisor/server/scrollback.h"

void scrollback_init(struct scrollback *scrollback, uint64_t limit)
{
    *scrollback = (struct scrollback){0};
    ring_init(&scrollback->ring, limit);
}

static void set_bits(struct buf *bits, size_t at, size_t end, bool on)
{
    size_t needed = (end + 7) / 8;

    if (on && needed > bits->len) {
        memset(buf_reserve(bits, needed - bits->len), 0, needed - bits->len);
        buf_commit(bits, needed - bits->len);
    }
    for (end = MIN(end, 8 * bits->len); at < end;) {
        unsigned char *byte = (unsigned char *)bits->data + at / 8;
        size_t whole = at % 8 == 0 ? (end - at) / 8 : 0;

        if (whole > 0)
            memset(byte, on ? 0xff : 0, whole);
        else
            *byte = (unsigned char)(on ? *byte | 1U << at % 8 : *byte & ~(1U << at % 8));
        at += whole > 0 ? 8 * whole : 1;
    }
}

static enum stream stream_at(const struct buf *bits, size_t at)
{
    return at / 8 < bits->len && ((unsigned char)bits->data[at / 8] >> at % 8 & 1) ? STREAM_ERR
                                                                                   : STREAM_OUT;
}

void scrollback_add(struct scrollback *scrollback, enum stream stream, struct span bytes)
{
    struct ring *ring = &scrollback->ring;

    ring_add(ring, bytes);
    for (uint64_t offset = MAX(ring->end - bytes.len, ring_start(ring)); offset < ring->end;) {
        size_t at = (size_t)(offset % ring->limit), len = ring_at(ring, offset).len;

        set_bits(&scrollback->from_stderr, at, at + len, stream == STREAM_ERR);
        offset += len;
    }
}

struct span scrollback_at(const struct scrollback *scrollback, uint64_t offset, size_t most,
                          enum stream *stream)
{
    struct span held = ring_at(&scrollback->ring, offset);
    size_t at = (size_t)(offset % scrollback->ring.limit), len = 0;

    *stream = stream_at(&scrollback->from_stderr, at);
    while (len < MIN(held.len, most) && stream_at(&scrollback->from_stderr, at + len) == *stream)
        len++;
    return (struct span){held.data, len};
}

void scrollback_free(struct scrollback *scrollback)
{
    ring_free(&scrollback->ring);
    buf_free(&scrollback->from_stderr);
}
