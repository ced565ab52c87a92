#include "output/json.h"

#include "base/utf8.h"

#include <inttypes.h>
#include <time.h>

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
    return utf8_is_control(code) || code == '"' || code == '\\' || code == 0x2028 || code == 0x2029;
}

static void add_escape(struct buf *out, struct utf8_unit unit)
{
    static const char *const short_forms[] = {
        ['\t'] = "\\t", ['\n'] = "\\n", ['\r'] = "\\r", ['"'] = "\\\"", ['\\'] = "\\\\"};

    if (unit.kind != UTF8_VALID)
        buf_puts(out, UTF8_REPLACEMENT);
    else if (unit.code < COUNT(short_forms) && short_forms[unit.code])
        buf_puts(out, short_forms[unit.code]);
    else
        buf_printf(out, "\\u%04" PRIx32, unit.code);
}

void json_bytes(struct buf *out, const char *key, struct span bytes)
{
    size_t copied = 0;

    json_open(out, key, '"');
    for (size_t at = 0; at < bytes.len;) {
        struct utf8_unit unit = utf8_first(bytes.data + at, bytes.len - at);

        if (unit.kind != UTF8_VALID || needs_escape(unit.code)) {
            buf_add(out, bytes.data + copied, at - copied);
            add_escape(out, unit);
            copied = at + unit.len;
        }
        at += unit.len;
    }
    buf_add(out, bytes.data + copied, bytes.len - copied);
    buf_putc(out, '"');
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
