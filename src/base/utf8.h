/* UTF-8: where characters begin and end, and what to do with bytes that are not characters. */
#pragma once

#include "base/buf.h"

#define UTF8_LONGEST 4
#define UTF8_REPLACEMENT "\xef\xbf\xbd"

enum utf8_kind {
    UTF8_VALID,
    UTF8_INVALID,   /* stands for one U+FFFD */
    UTF8_UNFINISHED /* the text ends inside what may yet be a character */
};

struct utf8_unit {
    enum utf8_kind kind;
    size_t len;
    uint32_t code; /* if valid */
};

/* The first unit of a text that is not empty. An invalid one is a maximal subpart (Unicode 3.9). */
struct utf8_unit utf8_first(const char *text, size_t len);
bool utf8_is_valid(struct span text);
/* How many bytes at the end are an unfinished character. */
size_t utf8_unfinished(struct span text);
/* How many bytes at the start continue a character that began earlier. */
size_t utf8_continuation(struct span text);
/* C0, DEL and C1. */
bool utf8_is_control(uint32_t code);
/* Adds text for a one-line message, with controls and invalid bytes spelled as \xHH. */
void utf8_add_printable(struct buf *out, const char *text);
