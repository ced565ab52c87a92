/* Readers of UTF-8 and JSON that share no code with the writers that they check. */
#ifndef TESTS_FUZZ_VALIDATE_H
#define TESTS_FUZZ_VALIDATE_H

#include "property.h"

#include <ctype.h>

/* The length of the character at the front, or 0 if there is none. */
static inline size_t character_len(struct span text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned lead = (unsigned char)text.data[0];
    size_t len = 0;

    while (lead & (0x80U >> len))
        len++;
    if (len == 0)
        return 1;
    if (len == 1 || len > 4 || len > text.len)
        return 0;
    uint32_t code = lead & (0xffU >> len);

    for (size_t i = 1; i < len; i++) {
        if ((text.data[i] & 0xc0) != 0x80)
            return 0;
        code = code * 64 + (uint32_t)(text.data[i] & 0x3f);
    }
    return code < least[len] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0 : len;
}

static inline bool is_utf8(struct span text)
{
    for (size_t len; text.len > 0 && (len = character_len(text)) > 0;)
        take_bytes(&text, len);
    return text.len == 0;
}

static inline bool skip(const char **at, const char *word)
{
    bool found = strncmp(*at, word, strlen(word)) == 0;

    *at += found ? strlen(word) : 0;
    return found;
}

/* Only for the Basic Multilingual Plane: sbxrun writes no surrogate pairs. */
static inline bool read_code(const char **at, struct buf *out)
{
    char digits[5] = "";

    if (strspn(*at, "0123456789abcdefABCDEF") < 4)
        return false;
    memcpy(digits, *at, 4);
    *at += 4;
    unsigned long code = strtoul(digits, NULL, 16);

    if (code >= 0x800)
        buf_putc(out, (char)(0xe0 | code >> 12));
    if (code >= 0x80)
        buf_putc(out, (char)((code >= 0x800 ? 0x80 : 0xc0) | (code >> 6 & 0x3f)));
    buf_putc(out, (char)(code >= 0x80 ? 0x80 | (code & 0x3f) : code));
    return code < 0xd800 || code >= 0xe000;
}

static inline bool read_string(const char **at, struct buf *out)
{
    static const char letters[] = "\"\\/bfnrt", bytes[] = "\"\\/\b\f\n\r\t";
    bool ok = skip(at, "\"");

    while (ok && **at != '"') {
        if (skip(at, "\\u")) {
            ok = read_code(at, out);
        } else if (skip(at, "\\")) {
            if ((ok = **at && strchr(letters, **at)))
                buf_putc(out, bytes[strchr(letters, *(*at)++) - letters]);
        } else if ((ok = (unsigned char)**at >= ' ')) {
            buf_putc(out, *(*at)++);
        }
    }
    return ok && skip(at, "\"");
}

static inline bool skip_string(const char **at)
{
    struct buf unused = {0};
    bool ok = read_string(at, &unused);

    buf_free(&unused);
    return ok;
}

/* Stricter than JSON, as sbxrun is: no blanks, and whole numbers only. */
static inline bool skip_value(const char **at) /* NOLINT(misc-no-recursion) */
{
    size_t digits = strspn(*at, "0123456789");
    bool object = skip(at, "{");

    if (object || skip(at, "[")) {
        if (skip(at, object ? "}" : "]"))
            return true;
        do {
            if ((object && !(skip_string(at) && skip(at, ":"))) || !skip_value(at))
                return false;
        } while (skip(at, ","));
        return skip(at, object ? "}" : "]");
    }
    if (digits > 0) {
        *at += **at == '0' ? 1 : digits;
        return true;
    }
    return skip(at, "null") || skip(at, "true") || skip(at, "false") || skip_string(at);
}

/* How many lines of JSON the text is, or -1 if it is anything else. */
static inline int json_lines(const struct buf *text)
{
    const char *at = buf_text(text), *end = at + text->len;
    int lines = 0;

    for (; at < end; lines++)
        if (!skip_value(&at) || !skip(&at, "\n"))
            return -1;
    return is_utf8(buf_span(text)) ? lines : -1;
}

#endif
