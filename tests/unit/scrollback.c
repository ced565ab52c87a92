/* Scrollback, against a model that forgets nothing. */
#include "unit.h"

#include "supervisor/server/scrollback.h"

static void require_as_model(const struct scrollback *scrollback, size_t limit,
                             const struct buf *bytes, const struct buf *streams, uint64_t *seed)
{
    size_t at = bytes->len - MIN(bytes->len, limit);

    REQUIRE(scrollback->ring.end == bytes->len && ring_start(&scrollback->ring) == at);
    while (at < bytes->len) {
        size_t most = 1 + random_below(seed, 50);
        enum stream stream;
        struct span part = scrollback_at(scrollback, at, most, &stream);

        REQUIRE(part.len > 0 && part.len <= MIN(most, bytes->len - at));
        for (size_t i = 0; i < part.len; i++, at++)
            REQUIRE(part.data[i] == buf_text(bytes)[at] && buf_text(streams)[at] == (char)stream);
    }
}

TEST(scrollback_holds_the_last_bytes_each_with_its_stream)
{
    uint64_t seed = 1;

    for (size_t limit = 0; limit < 130; limit++) {
        struct buf bytes = {0}, streams = {0};
        struct scrollback scrollback;

        scrollback_init(&scrollback, limit);
        for (int write = 0; write < 40; write++) {
            enum stream stream = (enum stream)random_below(&seed, STREAMS);
            size_t start = bytes.len, len = random_below(&seed, write % 8 == 7 ? 300 : 25);

            for (size_t i = 0; i < len; i++) {
                buf_putc(&bytes, (char)random_below(&seed, 256));
                buf_putc(&streams, (char)stream);
            }
            scrollback_add(&scrollback, stream, (struct span){buf_text(&bytes) + start, len});
            require_as_model(&scrollback, limit, &bytes, &streams, &seed);
        }
        scrollback_free(&scrollback);
        buf_free(&bytes);
        buf_free(&streams);
    }
}

TEST(scrollback_takes_memory_only_as_it_fills)
{
    struct scrollback scrollback;

    scrollback_init(&scrollback, KIB * MIB);
    scrollback_add(&scrollback, STREAM_ERR, span_of("a little"));
    ck_assert_uint_lt(scrollback.ring.bytes.room + scrollback.from_stderr.room, KIB);
    scrollback_free(&scrollback);
}
