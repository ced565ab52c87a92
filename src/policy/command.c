#include "policy/command.h"

#include "base/path.h"
#include "base/utf8.h"

/* How to keep each shell from its start-up files, and whether "--" may follow -c. */
static const struct shell {
    const char *name, *no_startup, *end_of_options;
} shells[] = {
    {"bash", "--norc", "--"}, {"zsh", "-f", "--"},  {"fish", "--no-config", NULL},
    {"sh", NULL, "--"},       {"dash", NULL, "--"}, {"ash", NULL, "--"},
    {"ksh", NULL, "--"},      {"mksh", NULL, "--"}, {NULL, NULL, NULL},
};

void command_arguments(const struct policy *policy, const struct call *call,
                       const struct caller *caller, struct strings *argv)
{
    const char *program = policy->shell ? policy->shell : "bash";
    const struct shell *shell = shells;
    size_t count = call->operands.count;

    if (call->as_sh || count == 0 || (count == 1 && !policy->no_shell)) {
        while (shell->name && strcmp(shell->name, path_name(program)) != 0)
            shell++;
        strings_adopt(argv, caller_expand(caller, program));
        strings_add_all(argv, shell->no_startup);
        if (count > 0)
            strings_add_all(argv, "-c", shell->end_of_options);
    }
    strings_extend(argv, &call->operands);
}

/* Adds a word, with each `special` byte put between `before` and `after`. */
static void add_escaped(struct buf *out, const char *word, const char *special, const char *before,
                        const char *after)
{
    for (; *word; word++)
        if (strchr(special, *word))
            buf_printf(out, "%s%c%s", before, *word, after);
        else
            buf_putc(out, *word);
}

static void add_word(struct buf *out, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-";
    AUTO_BUF struct buf text = {0};

    utf8_add_printable(&text, word);
    if (*word && !word[strspn(word, plain)]) {
        buf_puts(out, word);
    } else if (text.len == strlen(word)) {
        buf_putc(out, '\'');
        add_escaped(out, word, "'", "'\\", "'");
        buf_putc(out, '\'');
    } else {
        buf_truncate(&text, 0);
        add_escaped(&text, word, "'\\", "\\", "");
        buf_puts(out, "$'");
        utf8_add_printable(out, buf_text(&text));
        buf_putc(out, '\'');
    }
}

void command_quote(const struct strings *words, struct buf *out)
{
    for (size_t i = 0; i < words->count; i++) {
        if (i > 0)
            buf_putc(out, ' ');
        add_word(out, words->items[i]);
    }
}
