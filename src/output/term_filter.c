#include "output/term_filter.h"

/* A colour has numeric parameters only. Other sequences that end in "m" set keyboard modes. */
static bool is_colour(const struct token *token)
{
    for (size_t i = 0; i < token->bytes.len; i++)
        if (!strchr("0123456789;:", token->bytes.data[i]))
            return false;
    return token->code == 'm';
}

static void add_token(struct term_filter *filter, const struct token *token, struct buf *out)
{
    bool is_spacing = token->code == '\n' || token->code == '\r' || token->code == '\t';

    if (token->kind == TOKEN_TEXT || (token->kind == TOKEN_CONTROL && is_spacing)) {
        buf_add(out, token->bytes.data, token->bytes.len);
    } else if (token->kind == TOKEN_INVALID) {
        buf_putc(out, '?');
    } else if (token->kind == TOKEN_CSI && filter->colours && is_colour(token)) {
        buf_printf(out, "\033[%.*sm", (int)token->bytes.len, token->bytes.data);
        filter->coloured = true;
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
