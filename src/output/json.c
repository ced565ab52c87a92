#include "output/json.h"

#include "base/utf8.h"

#include <inttypes.h>
#include <time.h>

#define LONGEST_ESCAPE (sizeof("\\u0000") - 1)
/* A string is converted in blocks, each of which first reserves the most that it could need. */
#define BLOCK 256
#define DRAINED_AT (256 * KIB)

/* Adds the comma and key that come before a value, and then `text`. */
static void add_value(struct buf *out, const char *key, const char *text)
{
    if (out->len > 0 && !strchr("{[\n", out->data[out->len - 1]))
        buf_putc(out, ',');
    if (key)
        buf_printf(out, "\"%s\":", key);
    buf_puts(out, text);
}

void json_open(struct buf *out, const char *key, char bracket)
{
    add_value(out, key, (char[]){bracket, '\0'});
}

void json_close(struct buf *out, char bracket)
{
    buf_putc(out, bracket);
}

void json_finish(struct buf *out, char bracket)
{
    buf_printf(out, "%c\n", bracket);
}

/* Some readers end a line at U+2028 or U+2029, and a terminal obeys C1 controls. */
static bool needs_escape(uint32_t code)
{
    if (code < 0x7f)
        return code < ' ' || code == '"' || code == '\\';
    return utf8_is_control(code) || code == 0x2028 || code == 0x2029;
}

/* These two write at `to`, and return the end of what they wrote. */
static char *put_escape(char *to, uint32_t code)
{
    static const char letters[] = {
        ['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['"'] = '"', ['\\'] = '\\'};
    static const char digits[] = "0123456789abcdef";

    *to++ = '\\';
    if (code < COUNT(letters) && letters[code]) {
        *to++ = letters[code];
        return to;
    }
    *to++ = 'u';
    *to++ = digits[code >> 12];
    *to++ = digits[code >> 8 & 15];
    *to++ = digits[code >> 4 & 15];
    *to++ = digits[code & 15];
    return to;
}

static char *put_unit(char *to, const char *from, struct utf8_unit unit)
{
    if (unit.kind != UTF8_VALID)
        return mempcpy(to, UTF8_REPLACEMENT, strlen(UTF8_REPLACEMENT));
    if (needs_escape(unit.code))
        return put_escape(to, unit.code);
    for (size_t i = 0; i < unit.len; i++)
        *to++ = from[i];
    return to;
}

void json_long_bytes(struct buf *out, const char *key, struct span bytes,
                     const struct json_drain *drain)
{
    json_open(out, key, '"');
    for (size_t at = 0; at < bytes.len;) {
        size_t end = MIN(at + BLOCK, bytes.len);
        char *start = buf_reserve(out, (end - at) * LONGEST_ESCAPE), *to = start;

        while (at < end) {
            unsigned char byte = (unsigned char)bytes.data[at];
            struct utf8_unit unit = {.kind = UTF8_VALID, .len = 1, .code = byte};

            if (byte >= 0x80)
                unit = utf8_first(bytes.data + at, bytes.len - at);
            to = put_unit(to, bytes.data + at, unit);
            at += unit.len;
        }
        buf_commit(out, (size_t)(to - start));
        if (drain && out->len >= DRAINED_AT) {
            drain->take(drain->context, buf_span(out));
            buf_truncate(out, 0);
        }
    }
    buf_putc(out, '"');
}

void json_bytes(struct buf *out, const char *key, struct span bytes)
{
    json_long_bytes(out, key, bytes, NULL);
}

void json_text(struct buf *out, const char *key, const char *text)
{
    if (text)
        json_bytes(out, key, (struct span){text, strlen(text)});
    else
        add_value(out, key, "null");
}

void json_texts(struct buf *out, const char *key, const struct strings *texts)
{
    json_open(out, key, '[');
    for (size_t i = 0; i < texts->count; i++)
        json_text(out, NULL, texts->items[i]);
    json_close(out, ']');
}

void json_number(struct buf *out, const char *key, uint64_t number)
{
    add_value(out, key, "");
    buf_printf(out, "%" PRIu64, number);
}

void json_bool(struct buf *out, const char *key, bool value)
{
    add_value(out, key, value ? "true" : "false");
}

void json_date(struct buf *out, const char *key, uint64_t ms)
{
    time_t seconds = (time_t)(ms / 1000);
    struct tm parts = {0};
    char text[64];

    gmtime_r(&seconds, &parts);
    strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", &parts);
    add_value(out, key, "");
    buf_printf(out, "\"%s.%03" PRIu64 "Z\"", text, ms % 1000);
}
