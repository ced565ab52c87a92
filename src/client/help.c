#include "client/help.h"

#include "policy/options.h"

#define HELP_COLUMN 32

static void add_option(const struct option_spec *option, struct buf *out)
{
    size_t start = out->len;

    if (option->letter)
        buf_printf(out, "  -%c, --%s", option->letter, option->name);
    else
        buf_printf(out, "      --%s", option->name);
    if (option->value)
        buf_printf(out, " %s", option->value);
    if (out->len - start + 2 > HELP_COLUMN) {
        buf_putc(out, '\n');
        start = out->len;
    }
    buf_printf(out, "%*s%s\n", (int)(HELP_COLUMN - (out->len - start)), "", option->help);
}

void help_text(struct buf *out)
{
    buf_puts(out, "Run a command in a sandbox: read-only files, no secrets, no network.\n"
                  "\n"
                  "usage: sbxrun [option...] 'COMMAND'       run it with bash\n"
                  "       sbxrun [option...] PROGRAM ARG...  run it as given\n"
                  "       sbxrun [option...] -c 'COMMAND' [NAME ARG...]\n");
    for (const struct option_spec *option = options; option->name; option++) {
        if (option->heading)
            buf_printf(out, "\n%s:\n", option->heading);
        add_option(option, out);
    }
    buf_puts(out,
             "\nA DURATION is like 30s or 1m30s, a SIZE is like 256M, and none lifts a limit.\n"
             "Each switch has a --no- form. The manual, with examples: man sbxrun\n");
}
