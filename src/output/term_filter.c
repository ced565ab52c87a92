#include "output/term_filter.h"

#define CONCEAL 8

/* A colour has numeric parameters only. Other sequences that end in "m" set keyboard modes. */
static bool is_colour(const struct token *token)
{
    for (size_t i = 0; i < token->bytes.len; i++)
        if (!strchr("0123456789;:", token->bytes.data[i]))
            return false;
    return token->code == 'm';
}

/* The length of the first `count` parameters, without the semicolon after them. */
static size_t parameters_len(const char *text, size_t count)
{
    size_t len = strcspn(text, ";");

    while (--count > 0 && text[len])
        len += 1 + strcspn(text + len + 1, ";");
    return len;
}

/*
 * The length of the first attribute. That is one parameter, but for 38, 48 and 58, which are
 * followed by "5;INDEX" or "2;RED;GREEN;BLUE". False if terminals would differ on where it ends.
 */
static bool measure_attribute(const char *text, size_t *len)
{
    char *end;
    unsigned long code = strtoul(text, &end, 10);

    *len = parameters_len(text, 1);
    if ((code != 38 && code != 48 && code != 58) || *end != ';')
        return true;
    unsigned long model = strtoul(end + 1, NULL, 10);

    *len = parameters_len(text, model == 5 ? 3 : 5);
    return (model == 2 || model == 5) && !memchr(text, ':', *len);
}

/* Passes every attribute but conceal, which would hide text that a copy and paste still takes. */
static void add_colour(struct term_filter *filter, struct span parameters, struct buf *out)
{
    char text[sizeof(filter->scanner.parameters) + 1] = {0};
    size_t kept = 0, len;

    memcpy(text, parameters.data, parameters.len);
    for (size_t at = 0; at <= parameters.len && measure_attribute(text + at, &len); at += len + 1) {
        if (strtoul(text + at, NULL, 10) == CONCEAL)
            continue;
        buf_puts(out, kept++ ? ";" : "\033[");
        buf_add(out, text + at, len);
    }
    if (kept > 0) {
        buf_putc(out, 'm');
        filter->coloured = true;
    }
}

static void add_token(struct term_filter *filter, const struct token *token, struct buf *out)
{
    bool is_spacing = token->code == '\n' || token->code == '\r' || token->code == '\t';

    if (token->kind == TOKEN_TEXT || (token->kind == TOKEN_CONTROL && is_spacing)) {
        buf_add(out, token->bytes.data, token->bytes.len);
    } else if (token->kind == TOKEN_INVALID) {
        buf_putc(out, '?');
    } else if (token->kind == TOKEN_CSI && filter->colours && is_colour(token)) {
        add_colour(filter, token->bytes, out);
    }
}

void term_filter_add(struct term_filter *filter, struct span input, struct buf *out)
{
    struct token token;

    while (escape_next(&filter->scanner, &input, &token))
        add_token(filter, &token, out);
}

void term_filter_finish(struct term_filter *filter, struct buf *out)
{
    struct token token;

    if (escape_finish(&filter->scanner, &token))
        add_token(filter, &token, out);
    if (filter->coloured)
        buf_puts(out, "\033[0m");
    filter->coloured = false;
}
