#include "base/utf8.h"

struct utf8_unit utf8_first(const char *text, size_t len)
{
    unsigned char lead = (unsigned char)text[0];

    if (lead < 0x80)
        return (struct utf8_unit){.kind = UTF8_VALID, .len = 1, .code = lead};
    if (lead < 0xc2 || lead > 0xf4)
        return (struct utf8_unit){.kind = UTF8_INVALID, .len = 1};

    /* After four leads, a narrower second byte rules out overlong forms and invalid codes. */
    static const unsigned char lowest[256] = {[0xe0] = 0xa0, [0xf0] = 0x90};
    static const unsigned char highest[256] = {[0xed] = 0x9f, [0xf4] = 0x8f};
    unsigned low = MAX(lowest[lead], 0x80U), high = highest[lead] ? highest[lead] : 0xbfU;
    size_t whole = 2U + (lead >= 0xe0) + (lead >= 0xf0);
    uint32_t code = lead & (0x7fU >> whole);

    for (size_t i = 1; i < whole; i++, low = 0x80, high = 0xbf) {
        if (i == len)
            return (struct utf8_unit){.kind = UTF8_UNFINISHED, .len = i};
        unsigned byte = (unsigned char)text[i];
        if (byte < low || byte > high)
            return (struct utf8_unit){.kind = UTF8_INVALID, .len = i};
        code = code << 6 | (byte & 0x3f);
    }
    return (struct utf8_unit){.kind = UTF8_VALID, .len = whole, .code = code};
}

bool utf8_is_valid(struct span text)
{
    for (size_t at = 0; at < text.len;) {
        struct utf8_unit unit = utf8_first(text.data + at, text.len - at);

        if (unit.kind != UTF8_VALID)
            return false;
        at += unit.len;
    }
    return true;
}

size_t utf8_unfinished(struct span text)
{
    for (size_t len = 1; len < UTF8_LONGEST && len <= text.len; len++)
        if (utf8_first(text.data + text.len - len, len).kind == UTF8_UNFINISHED)
            return len;
    return 0;
}

size_t utf8_continuation(struct span text)
{
    size_t len = 0;

    while (len < UTF8_LONGEST - 1 && len < text.len && (text.data[len] & 0xc0) == 0x80)
        len++;
    return len;
}

bool utf8_is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0);
}

void utf8_add_printable(struct buf *out, const char *text)
{
    for (size_t at = 0, len = strlen(text); at < len;) {
        struct utf8_unit unit = utf8_first(text + at, len - at);

        if (unit.kind == UTF8_VALID && !utf8_is_control(unit.code))
            buf_add(out, text + at, unit.len);
        else
            for (size_t i = 0; i < unit.len; i++)
                buf_printf(out, "\\x%02x", (unsigned char)text[at + i]);
        at += unit.len;
    }
}
