#include "policy/parse.h"

#include "base/alloc.h"
#include "policy/encoding.h"
#include "policy/field.h"

#include <ctype.h>

/* ASCII's blanks, and those that pasting from a web page or joining files leaves behind. */
static const char *const blanks[] = {" ",        "\t",           "\f",           "\v",
                                     "\xc2\xa0", "\xe2\x80\x8b", "\xe3\x80\x80", "\xef\xbb\xbf"};
static const char *const wrong_quotes[] = {"'", "\xe2\x80\x98", "\xe2\x80\x9c", "\xe2\x80\x9e"};

static size_t blank_len(const char *at)
{
    for (size_t i = 0; i < COUNT(blanks); i++)
        if (starts_with(at, blanks[i]))
            return strlen(blanks[i]);
    return 0;
}

static const char *skip_blanks(const char *at)
{
    for (size_t len; (len = blank_len(at)) > 0;)
        at += len;
    return at;
}

/* Adds the text up to `stop`, a comment or the end, without blanks around it. Returns the rest. */
static const char *take_bare(const char *at, char stop, struct buf *out)
{
    const char *start = skip_blanks(at), *end = start;

    for (;;) {
        const char *next = skip_blanks(at);

        if (!*next || *next == stop || (*next == '#' && next != at)) {
            buf_add(out, start, (size_t)(end - start));
            return next;
        }
        end = at = next + 1;
    }
}

static bool take_escape(const char **at, struct buf *out, struct error *err)
{
    static const char letters[] = "\\\"nrt", bytes[] = "\\\"\n\r\t";
    const char *text = *at, *letter = *text ? strchr(letters, *text) : NULL;

    if (letter) {
        buf_putc(out, bytes[letter - letters]);
        *at += 1;
        return true;
    }
    if (*text != 'x' || !isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
        return fail(err, "unknown escape; use \\\\, \\\", \\n, \\r, \\t or \\xHH");
    long byte = strtol((const char[]){text[1], text[2], '\0'}, NULL, 16);

    if (byte == 0)
        return fail(err, "a value cannot hold \\x00; remove it");
    buf_putc(out, (char)byte);
    *at += 3;
    return true;
}

static bool take_quoted(const char *at, struct buf *out, struct error *err)
{
    while (*at != '"') {
        if (!*at)
            return fail(err, "the quote is never closed; add a \" on this line");
        if (*at++ != '\\')
            buf_putc(out, at[-1]);
        else if (!take_escape(&at, out, err))
            return false;
    }
    at = skip_blanks(at + 1);
    if (*at && *at != '#')
        return fail(err,
                    "text after the closing quote; quote the whole value, and give each value its "
                    "own line");
    return true;
}

static bool take_value(const char *at, struct buf *out, struct error *err)
{
    const char *start = skip_blanks(at);

    if (*start == '"')
        return take_quoted(start + 1, out, err);
    for (size_t i = 0; i < COUNT(wrong_quotes); i++)
        if (starts_with(start, wrong_quotes[i]))
            return fail(err, "only the plain double quote, \", quotes a value");
    take_bare(at, '\0', out);
    return true;
}

static bool unknown_key(const char *key, struct error *err)
{
    const char *meant = option_suggest(key, true);

    if (meant)
        return fail(err, "unknown key \"%.80s\"; did you mean \"%s\"?", key, meant);
    return fail(err, "unknown key \"%.80s\"; the keys are the long options of sbxrun --help", key);
}

static bool include(struct policy *policy, const char *value, const struct policy_file *file,
                    struct error *err)
{
    if (!*value)
        return fail(err, "include: the value is empty; name a file");

    AUTO_FREE char *path = field_spell_path(value, file->base, err);

    return path && file->include(policy, file, path, err);
}

static bool apply(struct policy *policy, const char *key, const char *value,
                  const struct policy_file *file, struct error *err)
{
    bool negated, on;
    const struct option_spec *option = option_find(key, &negated);

    if (strcmp(key, "version") == 0 && strcmp(value, POLICY_VERSION) == 0)
        return true;
    if (strcmp(key, "version") == 0)
        return fail(err, "version %.20s is unknown; this sbxrun reads version " POLICY_VERSION,
                    value);
    if (strcmp(key, "include") == 0 && file->include)
        return include(policy, value, file, err);
    if (!option)
        return unknown_key(key, err);
    if (option->scope == SCOPE_CALL)
        return fail(err, "\"%s\" is not a setting; give --%s on the command line", key, key);
    if ((option->type == OPT_PATH || option->type == OPT_PATHS || option->type == OPT_HOME) &&
        value[0] == '$')
        return fail(
            err,
            "%s = %.200s: variables are not expanded; write ~ for the home, or put ./ in front",
            key, value);
    if (negated && value_switch(value, &on, err))
        value = on ? "no" : "yes";
    if (!field_set(policy, option, value, file->base, err))
        return fail(err, "%s = %.200s: %s", key, value, err->text);
    return true;
}

static bool parse_line(struct policy *policy, const char *line, const struct policy_file *file,
                       struct error *err)
{
    AUTO_BUF struct buf key = {0};
    AUTO_BUF struct buf value = {0};

    line = skip_blanks(line);
    if (!*line || *line == '#')
        return true;
    const char *rest = take_bare(line, '=', &key);

    if (*rest != '=')
        return fail(
            err, "\"%.80s\" is not a setting; write key = value, like timeout = 30s or net = yes",
            line);
    if (!take_value(rest + 1, &value, err))
        return false;
    for (size_t i = 0; i < key.len; i++)
        key.data[i] = (char)tolower((unsigned char)key.data[i]);
    return apply(policy, buf_text(&key), buf_text(&value), file, err);
}

bool policy_parse_file(struct policy *policy, struct span bytes, const struct policy_file *file,
                       struct error *err)
{
    AUTO_BUF struct buf text = {0};

    encoding_decode(bytes, &text);
    for (size_t at = 0, number = 1; at < text.len; number++) {
        char *line = text.data + at, *end = strchrnul(line, '\n');

        at = (size_t)(end - text.data) + 1;
        if (!*end && at <= text.len)
            return fail(err,
                        "%s:%zu: this line holds bytes that are not text; save the file as UTF-8",
                        file->name, number);
        *end = '\0';
        if (!parse_line(policy, line, file, err))
            return fail(err, "%s:%zu: %s", file->name, number, err->text);
    }
    policy_drop_repeats(policy);
    return true;
}

bool policy_parse(struct policy *policy, struct span bytes, const char *name, const char *base,
                  struct error *err)
{
    return policy_parse_file(policy, bytes, &(struct policy_file){.name = name, .base = base}, err);
}
