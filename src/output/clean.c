#include "output/clean.h"

#include "base/alloc.h"
#include "output/normalize.h"

#include <ctype.h>
#include <sys/types.h>

static const struct clean_cell blank = {.bytes = " ", .len = 1};

/* Touches only what was written: the blanks before a far cursor would cost each erasure anew. */
static void erase_from(struct cleaner *cleaner, size_t column)
{
    for (size_t i = MAX(column, cleaner->indent); i < cleaner->count; i++)
        cleaner->cells[i] = blank;
    cleaner->count = MIN(cleaner->count, column);
    if (column <= cleaner->indent)
        cleaner->indent = CLEAN_LINE_CELLS;
}

static void flush_line(struct cleaner *cleaner, struct buf *out)
{
    struct buf *line = cleaner->normalize ? &cleaner->line : out;
    char *room = buf_reserve(line, cleaner->count * UTF8_LONGEST);
    size_t len = 0;

    for (size_t i = 0; i < cleaner->count; i++) {
        memcpy(room + len, cleaner->cells[i].bytes, UTF8_LONGEST);
        len += cleaner->cells[i].len;
    }
    buf_commit(line, len);
    if (cleaner->normalize) {
        normalize_line(buf_text(line), out);
        buf_truncate(line, 0);
    }
    erase_from(cleaner, 0);
    cleaner->cursor = 0;
}

static void put(struct cleaner *cleaner, struct span bytes, struct buf *out)
{
    if (cleaner->cursor >= CLEAN_LINE_CELLS)
        flush_line(cleaner, out);
    if (cleaner->cursor >= cleaner->room) {
        size_t room = MIN(2 * cleaner->cursor + 128, CLEAN_LINE_CELLS);

        cleaner->cells = xreallocarray(cleaner->cells, room, sizeof(*cleaner->cells));
        while (cleaner->room < room)
            cleaner->cells[cleaner->room++] = blank;
    }
    cleaner->indent = MIN(cleaner->indent, cleaner->cursor);
    cleaner->count = MAX(cleaner->count, cleaner->cursor + 1);

    struct clean_cell *cell = &cleaner->cells[cleaner->cursor++];
    memcpy(cell->bytes, bytes.data, bytes.len);
    cell->len = (uint8_t)bytes.len;
}

/* The number that the parameters start with, read to three digits at most. */
static size_t first_parameter(struct span parameters)
{
    size_t value = 0, len = MIN(parameters.len, 3);

    for (size_t i = 0; i < len && isdigit((unsigned char)parameters.data[i]); i++)
        value = value * 10 + (size_t)(parameters.data[i] - '0');
    return value;
}

/* Progress bars also redraw by erasing the line (K), going to a column (G) or going back (D). */
static void edit(struct cleaner *cleaner, const struct token *token)
{
    size_t value = first_parameter(token->bytes);

    if (token->code == 'K' && value == 0)
        erase_from(cleaner, cleaner->cursor);
    else if (token->code == 'K' && (value == 2 || cleaner->cursor + 1 >= cleaner->count))
        erase_from(cleaner, 0);
    else if (token->code == 'G')
        cleaner->cursor = MAX(value, 1) - 1;
    else if (token->code == 'D')
        cleaner->cursor -= MIN(cleaner->cursor, MAX(value, 1));
}

static void apply(struct cleaner *cleaner, const struct token *token, struct buf *out)
{
    if (token->kind == TOKEN_CSI) {
        edit(cleaner, token);
    } else if (token->kind == TOKEN_INVALID) {
        /* Two invalid bytes could join into a control once the escape between them is gone. */
        put(cleaner, (struct span){UTF8_REPLACEMENT, strlen(UTF8_REPLACEMENT)}, out);
    } else if (token->kind == TOKEN_TEXT || token->code == '\t') {
        put(cleaner, token->bytes, out);
    } else if (token->code == '\n') {
        flush_line(cleaner, out);
        buf_putc(out, '\n');
    } else if (token->code == '\r') {
        cleaner->cursor = 0;
    } else if (token->code == '\b' && cleaner->cursor > 0) {
        cleaner->cursor--;
    }
}

/* The length of a first line that cleaning would leave as it is, without its newline; or -1. */
static ssize_t plain_line(struct span text)
{
    const char *end = memchr(text.data, '\n', MIN(text.len, CLEAN_LINE_CELLS));

    for (const char *at = text.data; end && at < end;) {
        if ((*at >= ' ' && *at <= '~') || *at == '\t') {
            at++;
            continue;
        }

        struct utf8_unit unit = utf8_first(at, (size_t)(end - at));

        if (unit.kind != UTF8_VALID || utf8_is_control(unit.code))
            return -1;
        at += unit.len;
    }
    return end ? end - text.data : -1;
}

/* Most lines need no cells. */
static void pass_plain_lines(struct cleaner *cleaner, struct span *input, struct buf *out)
{
    const char *first = input->data;

    for (ssize_t len; (len = plain_line(*input)) >= 0;) {
        if (cleaner->normalize) {
            buf_add(&cleaner->line, input->data, (size_t)len);
            flush_line(cleaner, out);
            buf_putc(out, '\n');
        }
        input->data += len + 1;
        input->len -= (size_t)len + 1;
    }
    if (!cleaner->normalize)
        buf_add(out, first, (size_t)(input->data - first));
}

void clean(struct cleaner *cleaner, struct span input, struct buf *out)
{
    struct token token;

    while (escape_next(&cleaner->scanner, &input, &token)) {
        apply(cleaner, &token, out);
        if (token.kind == TOKEN_CONTROL && token.code == '\n')
            pass_plain_lines(cleaner, &input, out);
    }
}

void clean_finish(struct cleaner *cleaner, struct buf *out)
{
    struct token token;

    if (escape_finish(&cleaner->scanner, &token))
        apply(cleaner, &token, out);
    flush_line(cleaner, out);
}

void clean_free(struct cleaner *cleaner)
{
    free_pointer(&cleaner->cells);
    cleaner->count = cleaner->room = cleaner->cursor = 0;
    buf_free(&cleaner->line);
}
