#include "output/json.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "base/utf8.h"

static void begin_value(struct buf *out, const char *key)
{
    if (out->len > 0 && !strchr("{[\n", out->data[out->len - 1]))
        buf_putc(out, ',');
    if (key)
        buf_printf(out, "\"%s\":", key);
}

void json_open(struct buf *out, const char *key, char bracket)
{
    begin_value(out, key);
    buf_putc(out, bracket);
}

void json_close(struct buf *out, char bracket)
{
    buf_putc(out, bracket);
}

void json_finish(struct buf *out, char bracket)
{
    json_close(out, bracket);
    buf_putc(out, '\n');
}

/* Some readers end a line at U+2028 or U+2029, and a terminal obeys C1 controls. */
static bool needs_escape(uint32_t code)
{
    return utf8_is_control(code) || code == '"' || code == '\\' || code == 0x2028 || code == 0x2029;
}

static void add_escape(struct buf *out, uint32_t code)
{
    static const char *const short_forms[] = {
        ['\t'] = "\\t", ['\n'] = "\\n", ['\r'] = "\\r", ['"'] = "\\\"", ['\\'] = "\\\\"};

    if (code < COUNT(short_forms) && short_forms[code])
        buf_puts(out, short_forms[code]);
    else
        buf_printf(out, "\\u%04" PRIx32, code);
}

void json_bytes(struct buf *out, const char *key, struct span bytes)
{
    size_t copied = 0;

    json_open(out, key, '"');
    for (size_t at = 0; at < bytes.len;) {
        struct utf8_unit unit = utf8_first(bytes.data + at, bytes.len - at);

        if (unit.kind != UTF8_VALID || needs_escape(unit.code)) {
            buf_add(out, bytes.data + copied, at - copied);
            if (unit.kind == UTF8_VALID)
                add_escape(out, unit.code);
            else
                buf_puts(out, UTF8_REPLACEMENT);
            copied = at + unit.len;
        }
        at += unit.len;
    }
    buf_add(out, bytes.data + copied, bytes.len - copied);
    buf_putc(out, '"');
}

void json_text(struct buf *out, const char *key, const char *text)
{
    if (text) {
        json_bytes(out, key, (struct span){text, strlen(text)});
    } else {
        begin_value(out, key);
        buf_puts(out, "null");
    }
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
    begin_value(out, key);
    buf_printf(out, "%" PRIu64, number);
}

void json_bool(struct buf *out, const char *key, bool value)
{
    begin_value(out, key);
    buf_puts(out, value ? "true" : "false");
}

void json_date(struct buf *out, const char *key, uint64_t ms)
{
    time_t seconds = (time_t)(ms / 1000);
    struct tm parts = {0};
    char text[64];

    gmtime_r(&seconds, &parts);
    strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", &parts);
    begin_value(out, key);
    buf_printf(out, "\"%s.%03" PRIu64 "Z\"", text, ms % 1000);
}
