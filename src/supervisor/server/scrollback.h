/* The last bytes of a job's two streams, in order of arrival. */
#pragma once

#include "output/capture.h"

struct scrollback {
    struct ring ring;
    struct buf from_stderr; /* a bit for each byte of the ring, as far as any was ever set */
};

void scrollback_init(struct scrollback *scrollback, uint64_t limit);
void scrollback_add(struct scrollback *scrollback, enum stream stream, struct span bytes);
/* Up to `most` bytes of one stream, from an offset that is held. */
struct span scrollback_at(const struct scrollback *scrollback, uint64_t offset, size_t most,
                          enum stream *stream);
/* It still knows how many bytes were added, and holds none of them. */
void scrollback_free(struct scrollback *scrollback);
