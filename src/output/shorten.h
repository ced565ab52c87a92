/*
 * Cuts two streams to fit one cap. Each may use half, and what the other does not need. A stream
 * that is too long loses whole characters, and a marker in their place says how many bytes.
 */
#pragma once

#include "output/capture.h"

/* How text counts against a cap. */
enum measure {
    MEASURE_BYTES,
    MEASURE_REPLACED, /* bytes, once what is not UTF-8 has become U+FFFD */
    MEASURE_CHARS,
};

/* The most that a marker takes, with both its newlines. */
#define MARKER_LONGEST 46

struct cut_rule {
    uint64_t budget;
    enum measure measure;
    enum keep keep;
    bool mid_line[STREAMS]; /* text without a final newline was already printed */
};

/* What stays of a stream: its head, then the marker, then its tail. */
struct excerpt {
    struct buf text;
    size_t head_len, marker_len;
    uint64_t omitted;
};

struct cut_rule cut_rule_for(struct cap cap, enum keep keep, bool replaced);
/* The length of the longest start of `text` that fits `*budget`, from which its cost is taken. */
size_t shorten_fit(struct span text, enum measure measure, uint64_t *budget);
/* Returns whether anything was cut. */
bool shorten(const struct capture captures[STREAMS], const struct cut_rule *rule,
             struct excerpt excerpts[STREAMS]);
void excerpts_free(struct excerpt excerpts[STREAMS]);
