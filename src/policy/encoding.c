#include "policy/encoding.h"

#include "base/utf8.h"

#define BYTE_ORDER_MARK 0xfeff
#define DOS_END_OF_FILE '\x1a'

struct layout {
    size_t width;
    bool big_endian;
};

static uint32_t unit_at(struct span file, size_t at, struct layout layout)
{
    uint32_t unit = 0;

    for (size_t i = 0; i < layout.width; i++)
        unit = unit << 8 |
               (unsigned char)file.data[at + (layout.big_endian ? i : layout.width - 1 - i)];
    return unit;
}

/* A policy starts with a mark or with ASCII, and the zeroes around that give the layout away. */
static struct layout detect(struct span file)
{
    static const struct layout wide[] = {{4, false}, {4, true}, {2, false}, {2, true}};

    for (size_t i = 0; i < COUNT(wide); i++) {
        uint32_t first = file.len >= wide[i].width ? unit_at(file, 0, wide[i]) : 0;

        if (first == BYTE_ORDER_MARK || (first > 0 && first < 0x80))
            return wide[i];
    }
    return (struct layout){1, false};
}

/* What is not a character becomes NUL, which no line may hold, so the line is reported. */
static void widen(struct span file, struct layout layout, struct buf *text)
{
    for (size_t at = 0; at < file.len; at += layout.width) {
        uint32_t code = at + layout.width <= file.len ? unit_at(file, at, layout) : 0;

        if (layout.width == 2 && code >> 10 == 0xd800 >> 10 && at + 4 <= file.len &&
            unit_at(file, at + 2, layout) >> 10 == 0xdc00 >> 10) {
            at += 2;
            code = 0x10000 + ((code & 0x3ff) << 10 | (unit_at(file, at, layout) & 0x3ff));
        }
        utf8_encode(text, code > 0x10ffff || code >> 11 == 0xd800 >> 11 ? 0 : code);
    }
}

void encoding_decode(struct span file, struct buf *text)
{
    struct layout layout = detect(file);
    struct buf narrow = {0};

    if (layout.width > 1) {
        widen(file, layout, &narrow);
        file = buf_span(&narrow);
    }
    if (file.len > 0 && file.data[file.len - 1] == DOS_END_OF_FILE)
        file.len--;
    for (size_t at = 0; at < file.len; at++) {
        if (file.data[at] != '\r')
            buf_putc(text, file.data[at]);
        else if (at + 1 == file.len || file.data[at + 1] != '\n')
            buf_putc(text, '\n');
    }
    buf_free(&narrow);
}
