#include "policy/encoding.h"

#include <iconv.h>

#define BYTE_ORDER_MARK 0xfeff
#define DOS_END_OF_FILE '\x1a'

static const struct encoding {
    const char *name;
    size_t width;
    bool big_endian;
} wide_encodings[] = {
    {"UTF-32LE", 4, false}, {"UTF-32BE", 4, true}, {"UTF-16LE", 2, false}, {"UTF-16BE", 2, true}};

/* A policy starts with a byte order mark or with ASCII, whose zero bytes show the encoding. */
static bool is_in(struct span file, const struct encoding *encoding)
{
    uint32_t first = 0;

    if (file.len < encoding->width)
        return false;
    for (size_t i = 0; i < encoding->width; i++)
        first = first << 8 |
                (unsigned char)file.data[encoding->big_endian ? i : encoding->width - 1 - i];
    return first == BYTE_ORDER_MARK || (first > 0 && first < 0x80);
}

/* What cannot be converted ends the text with a NUL, so that the parser reports that line. */
static struct span to_utf8(struct span file, const char *encoding, struct buf *text)
{
    size_t room = 2 * file.len;
    char *in = (char *)file.data, *out = buf_reserve(text, room);
    iconv_t converter = iconv_open("UTF-8", encoding);

    if ((intptr_t)converter != -1) {
        iconv(converter, &in, &file.len, &out, &room);
        iconv_close(converter);
    }
    buf_commit(text, (size_t)(out - text->data));
    if (file.len > 0)
        buf_putc(text, '\0');
    return buf_span(text);
}

void encoding_decode(struct span file, struct buf *text)
{
    AUTO_BUF struct buf converted = {0};

    for (size_t i = 0; i < COUNT(wide_encodings) && !converted.data; i++)
        if (is_in(file, &wide_encodings[i]))
            file = to_utf8(file, wide_encodings[i].name, &converted);
    if (file.len > 0 && file.data[file.len - 1] == DOS_END_OF_FILE)
        file.len--;
    for (size_t at = 0; at < file.len; at++) {
        if (file.data[at] != '\r')
            buf_putc(text, file.data[at]);
        else if (at + 1 == file.len || file.data[at + 1] != '\n')
            buf_putc(text, '\n');
    }
}
