/* Properties of cleaning, normalizing and taming. */
#ifndef TESTS_FUZZ_TERMINAL_H
#define TESTS_FUZZ_TERMINAL_H

#include "validate.h"

#include "output/clean.h"
#include "output/term_filter.h"

enum treatment { CLEANED, NORMALIZED, FILTERED, FILTERED_WITH_COLOURS, TREATMENTS };

/* In random chunks, or without a seed all at once. */
static inline void treat(enum treatment treatment, struct span input, uint64_t *seed,
                         struct buf *out)
{
    struct cleaner cleaner = {.normalize = treatment == NORMALIZED};
    struct term_filter filter = {.colours = treatment == FILTERED_WITH_COLOURS};

    while (input.len > 0) {
        struct span chunk = seed ? take_chunk(&input, seed) : take_bytes(&input, input.len);

        if (treatment >= FILTERED)
            term_filter_add(&filter, chunk, out);
        else
            clean(&cleaner, chunk, out);
    }
    term_filter_finish(&filter, out);
    clean_finish(&cleaner, out);
    clean_free(&cleaner);
}

static inline void treatment_ignores_chunks(struct span input)
{
    for (enum treatment treatment = CLEANED; treatment < TREATMENTS; treatment++) {
        struct buf whole = {0}, chunked = {0};
        uint64_t seed = input.len;

        treat(treatment, input, NULL, &whole);
        treat(treatment, input, &seed, &chunked);
        REQUIRE(same_bufs(&whole, &chunked));
        buf_free(&whole);
        buf_free(&chunked);
    }
}

static inline void treating_twice_changes_nothing(struct span input)
{
    for (enum treatment treatment = CLEANED; treatment < FILTERED_WITH_COLOURS; treatment++) {
        struct buf once = {0}, twice = {0};

        treat(treatment, input, NULL, &once);
        treat(treatment, buf_span(&once), NULL, &twice);
        REQUIRE(same_bufs(&once, &twice));
        buf_free(&once);
        buf_free(&twice);
    }
}

static inline void treatment_leaves_no_control(struct span input)
{
    for (enum treatment treatment = CLEANED; treatment < TREATMENTS; treatment++) {
        struct buf out = {0};

        treat(treatment, input, NULL, &out);
        REQUIRE(is_utf8(buf_span(&out)));
        for (const char *at = buf_text(&out), *end = at + out.len; at < end; at++) {
            unsigned char byte = (unsigned char)*at;

            if (treatment == FILTERED_WITH_COLOURS && skip(&at, "\033[")) {
                at += strspn(at, "0123456789;:");
                REQUIRE(*at == 'm');
            } else if (iscntrl(byte)) {
                REQUIRE(byte == '\n' || byte == '\t' || (byte == '\r' && treatment >= FILTERED));
            } else {
                REQUIRE(byte != 0xc2 || (unsigned char)at[1] >= 0xa0);
            }
        }
        buf_free(&out);
    }
}

#endif
