#include "policy/canonical.h"

#include "base/alloc.h"
#include "base/utf8.h"
#include "policy/field.h"
#include "policy/parse.h"

#include <sha2.h>
#include <stdio.h>
#include <strings.h>

static bool needs_quotes(const char *value)
{
    for (; *value; value++)
        if ((unsigned char)*value <= ' ' || (unsigned char)*value > '~' || strchr("\"#'\\", *value))
            return true;
    return false;
}

static void add_quoted(struct buf *line, const char *value)
{
    static const char bytes[] = "\\\"\n\r\t", letters[] = "\\\"nrt";
    AUTO_BUF struct buf escaped = {0};

    for (; *value; value++) {
        const char *special = strchr(bytes, *value);

        if (special)
            buf_printf(&escaped, "\\%c", letters[special - bytes]);
        else
            buf_putc(&escaped, *value);
    }
    buf_putc(line, '"');
    utf8_add_printable(line, buf_text(&escaped));
    buf_putc(line, '"');
}

static bool is_default(const struct policy *defaults, const struct option_spec *option,
                       const char *value)
{
    AUTO_STRINGS struct strings values = field_values(defaults, option);

    return strings_has(&values, value);
}

static char *format_line(const struct option_spec *option, const char *value)
{
    struct buf line = {0};

    buf_printf(&line, "%s = ", option->name);
    if (needs_quotes(value))
        add_quoted(&line, value);
    else
        buf_puts(&line, value);
    return line.data;
}

static bool is_inherited(const struct option_spec *option)
{
    return option->scope != SCOPE_CALL && option->field != offsetof(struct policy, format);
}

/* --explain and --save-changes only watch, so they are no part of what a digest vouches for. */
static bool is_printed(const struct option_spec *option)
{
    return is_inherited(option) && option->field != offsetof(struct policy, explain) &&
           option->field != offsetof(struct policy, save_changes);
}

static void add_lines(const struct policy *policy, const struct policy *plain,
                      const struct policy *in_mode, const struct option_spec *option,
                      struct strings *lines)
{
    AUTO_STRINGS struct strings values = field_values(policy, option);

    for (size_t i = 0; i < values.count; i++)
        if (!is_default(plain, option, values.items[i]) ||
            !is_default(in_mode, option, values.items[i]))
            strings_adopt(lines, format_line(option, values.items[i]));
}

void canonical_text(const struct policy *policy, struct buf *text)
{
    AUTO_STRINGS struct strings lines = {0};
    struct policy plain, in_mode;
    struct error unused;

    /* --stream and --interactive move some defaults. Print what differs from either default. */
    policy_init(&plain);
    policy_init(&in_mode);
    in_mode.stream = policy->stream;
    in_mode.interactive = policy->interactive;
    /* What --project or --view implies is not printed beside it. */
    plain.view = in_mode.view = policy_default_view(policy);
    plain.home = in_mode.home = (char *)policy_default_home(policy);
    in_mode.project = policy->project;
    policy_finish(&in_mode, &unused);

    for (const struct option_spec *option = options; option->name; option++)
        if (is_printed(option))
            add_lines(policy, &plain, &in_mode, option, &lines);
    strings_sort(&lines);
    buf_puts(text, "version = " POLICY_VERSION "\n");
    for (size_t i = 0; i < lines.count; i++)
        buf_printf(text, "%s\n", lines.items[i]);
}

void given_text(const struct policy *policy, struct buf *text)
{
    for (const struct option_spec *option = options; option->name; option++) {
        if (!is_inherited(option) || !policy->given[option - options])
            continue;
        AUTO_STRINGS struct strings values = field_values(policy, option);

        for (size_t i = 0; i < values.count; i++) {
            AUTO_FREE char *line = format_line(option, values.items[i]);

            buf_printf(text, "%s\n", line);
        }
    }
}

void canonical_digest(const struct policy *policy, char digest[DIGEST_SIZE])
{
    char hex[SHA256_DIGEST_STRING_LENGTH];
    AUTO_BUF struct buf text = {0};

    canonical_text(policy, &text);
    SHA256Data((const uint8_t *)text.data, text.len, hex);
    snprintf(digest, DIGEST_SIZE, "sha256:%s", hex);
}

bool digest_check(const char *digest, const char *expected, struct error *err)
{
    if (!expected || strcasecmp(digest, expected) == 0)
        return true;
    return fail(err,
                "--expect-digest: the policy's digest is %s, not %.100s; review it with "
                "--print-policy",
                digest, expected);
}
