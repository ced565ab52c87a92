/*
 * What properties share. A property is a function of any bytes that must not fail a REQUIRE. Each
 * lives in a header, so that a fuzzer can search it and the unit tests can run it on seeded input.
 */
#ifndef TESTS_FUZZ_PROPERTY_H
#define TESTS_FUZZ_PROPERTY_H

#include "base/buf.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) require(condition, #condition, __FILE__, __LINE__)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool holds, const char *condition, const char *file, int line)
{
    if (!holds) {
        fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, condition);
        abort();
    }
}

static inline struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

static inline bool same(struct span a, struct span b)
{
    return a.len == b.len && memcmp(a.data, b.data, a.len) == 0;
}

static inline bool same_bufs(const struct buf *a, const struct buf *b)
{
    return same(buf_span(a), buf_span(b));
}

/* Takes up to `len` bytes from the front. */
static inline struct span take_bytes(struct span *input, size_t len)
{
    struct span front = {input->data, MIN(len, input->len)};

    *input = (struct span){input->data + front.len, input->len - front.len};
    return front;
}

/* 0 once the input is used up. */
static inline unsigned take_byte(struct span *input)
{
    return input->len > 0 ? (unsigned char)*take_bytes(input, 1).data : 0;
}

/* A number below `bound`, from a linear congruential generator. */
static inline size_t random_below(uint64_t *state, size_t bound)
{
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return (size_t)(*state >> 33) % bound;
}

/* As a pipe might deliver it: mostly a few bytes, and now and then a flood. */
static inline struct span take_chunk(struct span *input, uint64_t *state)
{
    return take_bytes(input, 1 + random_below(state, random_below(state, 40) ? 7 : 20000));
}

#endif
