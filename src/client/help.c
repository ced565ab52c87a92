#include "client/help.h"

#include "base/version.h"
#include "client/answer.h"
#include "policy/options.h"

#include <ctype.h>

#define HELP_COLUMN 32
#define RUNNING_NAMES "sbxrun --list 2>/dev/null | cut -f 1"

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

/* -h must fit in 24 lines, so it stops at the second heading of the table of options. */
void help_text(const struct policy *policy, struct buf *out)
{
    bool full = policy->call.full_help;

    buf_puts(out, "Run a command in a sandbox: read-only files, no secrets, no network.\n"
                  "\n"
                  "usage: sbxrun [option...] 'COMMAND'       run it with bash\n"
                  "       sbxrun [option...] PROGRAM ARG...  run it as given\n");
    if (full)
        buf_puts(out, "       sbxrun [option...] -c 'COMMAND' [NAME ARG...]\n");
    for (const struct option_spec *option = options; option->name; option++) {
        if (option->heading && option != options && !full)
            break;
        if (option->heading)
            buf_printf(out, "\n%s:\n", option->heading);
        add_option(option, out);
    }
    if (full)
        buf_puts(out,
                 "\nA DURATION is like 30s or 1m30s, a SIZE is like 256M, and none lifts a limit.\n"
                 "Each switch has a --no- form. The manual, with examples: man sbxrun\n");
    else
        buf_puts(out, "\nAll options: sbxrun --help. The manual, with examples: man sbxrun\n");
}

void version_text(const struct policy *policy, struct buf *out)
{
    (void)policy;
    buf_puts(out, "sbxrun " SBXRUN_VERSION "\n");
}

enum offer { OFFER_NOTHING, OFFER_WORDS, OFFER_FILES, OFFER_DIRS, OFFER_PROGRAMS, OFFER_NAMES };

/* How each shell is told to offer it. For OFFER_WORDS, the words follow. */
static const struct {
    const char *bash, *zsh, *fish;
} offers[] = {
    [OFFER_NOTHING] = {"", " ", "-x -a '"},
    [OFFER_WORDS] = {"-W '", "(", "-x -a '"},
    [OFFER_FILES] = {"-f", "_files", "-r -F -a '"},
    [OFFER_DIRS] = {"-d", "_files -/", "-x -a '(__fish_complete_directories)"},
    [OFFER_PROGRAMS] = {"-c", "_command_names -e", "-x -a '(__fish_complete_command)"},
    [OFFER_NAMES] = {"-W \"$(" RUNNING_NAMES ")\"", "{compadd -- $(" RUNNING_NAMES ")}",
                     "-x -a '(" RUNNING_NAMES ")"},
};

static enum offer offer_for(const struct option_spec *option)
{
    if (option->type == OPT_HOME)
        return OFFER_DIRS;
    if (islower((unsigned char)option->value[0]))
        return OFFER_WORDS;
    if (option->type == OPT_PATH || option->type == OPT_PATHS)
        return strcmp(option->value, "DIR") == 0 ? OFFER_DIRS : OFFER_FILES;
    if (option->type == OPT_PROGRAM)
        return OFFER_PROGRAMS;
    if (strcmp(option->name, "in") == 0 || strcmp(option->name, "stop") == 0)
        return OFFER_NAMES;
    return OFFER_NOTHING;
}

/* If the option takes one of some words, adds them and `end`. "all|last:N" gives "all last:". */
static void add_words(const struct option_spec *option, const char *end, struct buf *out)
{
    if (offer_for(option) != OFFER_WORDS)
        return;
    for (const char *at = option->value; *at; at++)
        if (!isupper((unsigned char)*at))
            buf_add(out, strchr("|,", *at) ? " " : at, 1);
    buf_puts(out, end);
}

/* For a text in single quotes, in which zsh also gives brackets a meaning. */
static void add_help(const char *help, struct buf *out)
{
    for (; *help; help++) {
        if (*help == '\'')
            buf_puts(out, "'\\''");
        else if (!strchr("[]\\", *help))
            buf_putc(out, *help);
    }
}

static bool has_negation(const struct option_spec *option)
{
    return option_is_switch(option) && !starts_with(option->name, "no-");
}

static void bash_case(const struct option_spec *option, struct buf *out)
{
    buf_printf(out, "        --%s", option->name);
    if (option->letter)
        buf_printf(out, " | -%c", option->letter);
    buf_printf(out, ") offer=(%s", offers[offer_for(option)].bash);
    add_words(option, "'", out);
    buf_puts(out, ") ;;\n");
}

static void bash_script(struct buf *out)
{
    buf_puts(
        out,
        "# shellcheck shell=bash\n"
        "_sbxrun() {\n"
        "    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} offer=(-c)\n"
        "    [[ $word == = ]] && word=\n"
        "    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}\n"
        "    [[ $word == -* ]] && offer=(-W '");
    for (const struct option_spec *option = options; option->name; option++) {
        buf_printf(out, " --%s", option->name);
        if (has_negation(option))
            buf_printf(out, " --no-%s", option->name);
    }
    buf_puts(out, "')\n    case $before in\n");
    for (const struct option_spec *option = options; option->name; option++)
        if (option->value)
            bash_case(option, out);
    buf_puts(
        out,
        "    esac\n"
        "    COMPREPLY=()\n"
        "    [[ ${offer[0]-} == -[fd] ]] && compopt -o filenames 2>/dev/null\n"
        "    ((${#offer[@]})) && mapfile -t COMPREPLY < <(compgen \"${offer[@]}\" -- \"$word\")\n"
        "    return 0\n"
        "}\n"
        "complete -F _sbxrun sbxrun\n");
}

static void zsh_spec(const struct option_spec *option, const char *prefix, const char *name,
                     struct buf *out)
{
    buf_printf(out, "    '*%s%s", prefix, name);
    if (option->value)
        buf_putc(out, name[1] ? '=' : '+');
    buf_puts(out, strcmp(prefix, "--no-") == 0 ? "[do not: " : "[");
    add_help(option->help, out);
    buf_putc(out, ']');
    if (option->value) {
        buf_printf(out, ":%s:%s", option->name, offers[offer_for(option)].zsh);
        add_words(option, ")", out);
    }
    buf_puts(out, "' \\\n");
}

static void zsh_script(struct buf *out)
{
    buf_puts(out, "#compdef sbxrun\n_arguments -s -S -A '-*' \\\n");
    for (const struct option_spec *option = options; option->name; option++) {
        zsh_spec(option, "--", option->name, out);
        if (has_negation(option))
            zsh_spec(option, "--no-", option->name, out);
        if (option->letter)
            zsh_spec(option, "-", (const char[]){option->letter, '\0'}, out);
    }
    buf_puts(out, "    '*::command:_normal'\n");
}

static void fish_script(struct buf *out)
{
    for (const struct option_spec *option = options; option->name; option++) {
        buf_printf(out, "complete -c sbxrun -l %s", option->name);
        if (option->letter)
            buf_printf(out, " -s %c", option->letter);
        if (option->value) {
            buf_printf(out, " %s", offers[offer_for(option)].fish);
            add_words(option, "", out);
            buf_putc(out, '\'');
        }
        buf_puts(out, " -d '");
        add_help(option->help, out);
        buf_puts(out, "'\n");
        if (has_negation(option))
            buf_printf(out, "complete -c sbxrun -l no-%s -d 'undo --%s'\n", option->name,
                       option->name);
    }
}

int completions_print(const struct policy *policy, struct caller *caller)
{
    const char *shell = policy->call.subject;
    struct buf text = {0};
    struct error err;

    (void)caller;
    if (strcmp(shell, "bash") == 0)
        bash_script(&text);
    else if (strcmp(shell, "zsh") == 0)
        zsh_script(&text);
    else if (strcmp(shell, "fish") == 0)
        fish_script(&text);
    if (text.len > 0)
        return answer_text(&text);
    error_set(&err, "--completions %.100s: choose from bash|zsh|fish", shell);
    return answer_failure(policy, err.text);
}
