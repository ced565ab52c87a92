#include "client/completions.h"

#include "policy/options.h"

#include <ctype.h>
#include <string.h>

#define RUNNING_NAMES "sbxrun --list 2>/dev/null | cut -f 1"

enum offer { OFFER_NOTHING, OFFER_WORDS, OFFER_FILES, OFFER_DIRS, OFFER_PROGRAMS, OFFER_NAMES };

static enum offer offer_for(const struct option_spec *option)
{
    if (islower((unsigned char)option->value[0]))
        return OFFER_WORDS;
    if (option->type == OPT_PATH || option->type == OPT_PATHS)
        return strcmp(option->value, "DIR") == 0 ? OFFER_DIRS : OFFER_FILES;
    if (option->type == OPT_PROGRAM)
        return OFFER_PROGRAMS;
    return strcmp(option->name, "in") == 0 || strcmp(option->name, "stop") == 0 ? OFFER_NAMES
                                                                                : OFFER_NOTHING;
}

/* "all|last:N" gives "all last:". */
static void add_words(const char *list, struct buf *out)
{
    for (; *list; list++)
        if (!isupper((unsigned char)*list))
            buf_add(out, strchr("|,", *list) ? " " : list, 1);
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
    static const char *const replies[] = {"",   "-W '", "-f",
                                          "-d", "-c",   ("-W \"$(" RUNNING_NAMES ")\"")};
    enum offer offer = offer_for(option);

    buf_printf(out, "        --%s", option->name);
    if (option->letter)
        buf_printf(out, " | -%c", option->letter);
    buf_printf(out, ") offer=(%s", replies[offer]);
    if (offer == OFFER_WORDS)
        add_words(option->value, out);
    buf_printf(out, "%s) ;;\n", offer == OFFER_WORDS ? "'" : "");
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

static void zsh_spec(const struct option_spec *option, const char *dashes, struct span name,
                     struct buf *out)
{
    static const char *const replies[] = {" ",
                                          "(",
                                          "_files",
                                          "_files -/",
                                          "_command_names -e",
                                          ("{compadd -- $(" RUNNING_NAMES ")}")};

    buf_printf(out, "    '*%s%.*s%s[", dashes, (int)name.len, name.data,
               !option->value ? ""
               : name.len > 1 ? "="
                              : "+");
    buf_puts(out, strlen(dashes) > 2 ? "do not: " : "");
    add_help(option->help, out);
    buf_putc(out, ']');
    if (option->value) {
        buf_printf(out, ":%s:%s", option->name, replies[offer_for(option)]);
        if (offer_for(option) == OFFER_WORDS) {
            add_words(option->value, out);
            buf_putc(out, ')');
        }
    }
    buf_puts(out, "' \\\n");
}

static void zsh_script(struct buf *out)
{
    buf_puts(out, "#compdef sbxrun\n_arguments -s -S -A '-*' \\\n");
    for (const struct option_spec *option = options; option->name; option++) {
        const struct span name = {option->name, strlen(option->name)};

        zsh_spec(option, "--", name, out);
        if (has_negation(option))
            zsh_spec(option, "--no-", name, out);
        if (option->letter)
            zsh_spec(option, "-", (struct span){&option->letter, 1}, out);
    }
    buf_puts(out, "    '*::command:_normal'\n");
}

static void fish_script(struct buf *out)
{
    static const char *const replies[] = {"-x -a '",
                                          "-x -a '",
                                          "-r -F -a '",
                                          "-x -a '(__fish_complete_directories)",
                                          "-x -a '(__fish_complete_command)",
                                          ("-x -a '(" RUNNING_NAMES ")")};

    for (const struct option_spec *option = options; option->name; option++) {
        buf_printf(out, "complete -c sbxrun -l %s", option->name);
        if (option->letter)
            buf_printf(out, " -s %c", option->letter);
        if (option->value) {
            buf_printf(out, " %s", replies[offer_for(option)]);
            add_words(offer_for(option) == OFFER_WORDS ? option->value : "", out);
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

bool completions_text(const char *shell, struct buf *out, struct error *err)
{
    if (strcmp(shell, "bash") == 0)
        bash_script(out);
    else if (strcmp(shell, "zsh") == 0)
        zsh_script(out);
    else if (strcmp(shell, "fish") == 0)
        fish_script(out);
    else
        return fail(err, "--completions %.100s: choose from bash|zsh|fish", shell);
    return true;
}
