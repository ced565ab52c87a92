#include "output/term_filter.h"

#include <ctype.h>

/* With other bytes among its parameters, a final "m" sets keyboard modes and the like. */
static bool is_colour(const struct token *token)
{
    for (size_t i = 0; i < token->bytes.len; i++) {
        char byte = token->bytes.data[i];

        if (!isdigit((unsigned char)byte) && byte != ';' && byte != ':')
            return false;
    }
    return token->code == 'm';
}

static void add_token(struct term_filter *filter, const struct token *token, struct buf *out)
{
    switch (token->kind) {
    case TOKEN_TEXT:
        buf_add(out, token->bytes.data, token->bytes.len);
        break;
    case TOKEN_INVALID:
        buf_putc(out, '?');
        break;
    case TOKEN_CONTROL:
        if (token->code == '\n' || token->code == '\r' || token->code == '\t')
            buf_putc(out, (char)token->code);
        break;
    case TOKEN_CSI:
        if (filter->colours && is_colour(token)) {
            buf_printf(out, "\033[%.*sm", (int)token->bytes.len, token->bytes.data);
            filter->coloured = true;
        }
        break;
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
