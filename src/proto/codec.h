/*
 * Fields to bytes and back. One function describes a message for both directions, so the writer
 * and the reader cannot disagree. Reading checks every field, and once one is bad, the rest are
 * empty.
 */
#pragma once

#include "base/buf.h"
#include "base/strings.h"

/* Set `out` to write, or `in` to read. */
struct codec {
    struct buf *out;
    struct span in;
    bool bad;
};

/* For a reader: whether every field was good, and nothing is left over. */
bool codec_is_whole(const struct codec *codec);

/* These three return the value that was written or read. */
uint64_t codec_number(struct codec *codec, uint64_t value, uint64_t most);
#define codec_small(codec, value, most) ((unsigned)codec_number(codec, value, most))
#define codec_enum(codec, value, count) codec_small(codec, value, (count)-1)
void codec_u64(struct codec *codec, uint64_t *value);
void codec_bool(struct codec *codec, bool *value);
/* What is read points into the input. */
void codec_span(struct codec *codec, struct span *bytes);
/* What is read must be freed. Only the second kind may be NULL. */
void codec_text(struct codec *codec, char **text);
void codec_optional_text(struct codec *codec, char **text);
void codec_texts(struct codec *codec, struct strings *texts);
