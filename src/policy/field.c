#include "policy/field.h"

#include "base/alloc.h"
#include "base/path.h"
#include "base/signame.h"
#include "policy/endpoint.h"

#include <inttypes.h>
#include <strings.h>

#define MOST_PROCS 4000000
#define LARGEST_BUFFER (KIB * MIB)

static bool parse_limit(const char *text, uint64_t *ms, struct error *err)
{
    if (!value_duration(text, ms, err))
        return false;
    if (*ms == 0)
        *ms = UNLIMITED;
    return true;
}

static bool parse_grace(const char *text, uint64_t *ms, struct error *err)
{
    if (!value_duration(text, ms, err))
        return false;
    if (*ms == UNLIMITED)
        return fail(
            err, "a command that ignores TERM would never end; give a time, or 0 to kill at once");
    return true;
}

static bool parse_memory(const char *text, uint64_t *bytes, struct error *err)
{
    if (!value_size(text, bytes, err))
        return false;
    if (*bytes == 0)
        return fail(err, "under 1M; write none for no limit");
    if (*bytes < MIB)
        return fail(err, "under 1M; did you mean %" PRIu64 "M?",
                    (*bytes % KIB) ? *bytes : *bytes / KIB);
    return true;
}

static bool parse_buffer(const char *text, uint64_t *bytes, struct error *err)
{
    if (!value_size(text, bytes, err))
        return false;
    if (*bytes > LARGEST_BUFFER)
        return fail(err, "it is held in memory; give 1G at most");
    return true;
}

static bool parse_count(const char *text, uint64_t *count, struct error *err)
{
    *count = UNLIMITED;
    if (strcasecmp(text, "none") != 0 && !value_number(text, 1, MOST_PROCS, count, err))
        return fail(err, "%s, nor none", err->text);
    return true;
}

/* The types of option that are a number, a text or a list of texts. The others are one of a kind.
 */
static const struct option_traits {
    bool (*parse_number)(const char *text, uint64_t *number, struct error *err);
    const char *unit; /* of a number, in the canonical text */
    bool is_text, is_list;
} types[OPTION_TYPES] = {
    [OPT_LIMIT] = {.parse_number = parse_limit, .unit = "ms"},
    [OPT_GRACE] = {.parse_number = parse_grace, .unit = "ms"},
    [OPT_SIZE] = {.parse_number = value_size, .unit = ""},
    [OPT_MEMORY] = {.parse_number = parse_memory, .unit = ""},
    [OPT_BUFFER] = {.parse_number = parse_buffer, .unit = ""},
    [OPT_COUNT] = {.parse_number = parse_count, .unit = ""},
    [OPT_TEXT] = {.is_text = true},
    [OPT_PATH] = {.is_text = true},
    [OPT_PROGRAM] = {.is_text = true},
    [OPT_HOME] = {.is_text = true},
    [OPT_PATHS] = {.is_list = true},
    [OPT_VARIABLES] = {.is_list = true},
    [OPT_HOSTS] = {.is_list = true},
    [OPT_PORTS] = {.is_list = true},
};

/* The word at this place in a list such as "both|head|tail"; empty past the end. */
static struct span choice(const char *words, unsigned place)
{
    for (; place > 0 && *words; place--) {
        words += strcspn(words, "|,");
        words += *words != '\0';
    }
    return (struct span){words, strcspn(words, "|,")};
}

static bool find_choice(const char *words, struct span text, unsigned *place, struct error *err)
{
    struct span word;

    for (unsigned i = 0; (word = choice(words, i)).len > 0; i++) {
        if (word.len == text.len && strncasecmp(word.data, text.data, text.len) == 0) {
            *place = i;
            return true;
        }
    }
    return fail(err, "choose from %s", words);
}

static bool add_choices(const char *words, const char *text, unsigned *bits, struct error *err)
{
    do {
        struct span word = {text, strcspn(text, ", ")};
        unsigned place;

        if (!find_choice(words, word, &place, err))
            return false;
        *bits |= 1U << place;
        text += word.len + strspn(text + word.len, ", ");
    } while (*text);
    return true;
}

char *field_spell_path(const char *text, const char *base, struct error *err)
{
    if (text[0] == '~' && text[1] && text[1] != '/') {
        error_set(err,
                  "only your own home can be written as ~; give the full path, or put ./ in front");
        return NULL;
    }
    if (text[0] == '~') {
        AUTO_FREE char *rest = path_tidy("/", text[1] ? text + 1 : "/");

        return xasprintf("~%s", rest[1] ? rest : "");
    }
    if (text[0] == '/' || base)
        return path_tidy(base ? base : "/", text);
    error_set(err, "the working directory is gone; change to another, or give an absolute path");
    return NULL;
}

static char *spell_variable(const char *text, struct error *err)
{
    size_t len = strcspn(text, "=");

    if (len == 0 || strcspn(text, " \t\r\n") < len)
        error_set(err, "write NAME or NAME=VALUE, with no space in or after the name");
    else if (text[len] && strcspn(text, "*?[") < len)
        error_set(err, "a pattern passes variables of yours, and cannot be given a value");
    else
        return xstrdup(text);
    return NULL;
}

/* The canonical spelling of a text value, to free; NULL if the value is invalid. */
static char *spell(enum option_type type, const char *text, const char *base, struct error *err)
{
    char spelled[ENDPOINT_TEXT_SIZE];
    struct port_pair pair;
    struct endpoint host;

    if (!*text) {
        error_set(err, "the value is empty");
        return NULL;
    }
    if (type == OPT_HOME && (strcmp(text, "host") == 0 || strcmp(text, "private") == 0))
        return xstrdup(text);
    if (type == OPT_PATH || type == OPT_PATHS || type == OPT_HOME ||
        (type == OPT_PROGRAM && (text[0] == '~' || strchr(text, '/'))))
        return field_spell_path(text, base, err);
    if (type == OPT_VARIABLES)
        return spell_variable(text, err);
    if (type == OPT_HOSTS)
        return endpoint_parse_rule(text, &host, err) ? xstrdup(endpoint_format(&host, spelled))
                                                     : NULL;
    if (type == OPT_PORTS)
        return port_pair_parse(text, &pair, err) ? xasprintf("%u:%u", pair.outside, pair.inside)
                                                 : NULL;
    return xstrdup(text);
}

static bool replace_text(char **field, char *text)
{
    free(*field);
    *field = text;
    return text != NULL;
}

static bool add_item(struct strings *list, char *item)
{
    if (item)
        strings_adopt(list, item);
    return item != NULL;
}

static bool set_json(enum format *format, const char *text, struct error *err)
{
    bool on;

    if (!value_switch(text, &on, err))
        return false;
    if (on || *format == FORMAT_JSON)
        *format = on ? FORMAT_JSON : FORMAT_PLAIN;
    return true;
}

static bool set_action(struct call *call, const struct option_spec *option, const char *text,
                       struct error *err)
{
    if (call->action != ACTION_RUN && call->action != option->field)
        return fail(err, "it cannot go with --%s; give one action at a time",
                    option_of_action(call->action)->name);
    call->action = (enum action)option->field;
    return !option->value || replace_text(&call->subject, spell(OPT_TEXT, text, NULL, err));
}

bool field_set(struct policy *policy, const struct option_spec *option, const char *text,
               const char *base, struct error *err)
{
    const struct option_traits *type = &types[option->type];
    void *field = (char *)policy + option->field;

    policy->given[option - options] = true;
    if (type->parse_number)
        return type->parse_number(text, field, err);
    if (type->is_text)
        return replace_text(field, spell(option->type, text, base, err));
    if (type->is_list)
        return add_item(field, spell(option->type, text, base, err));
    switch (option->type) {
    case OPT_SWITCH:
        return value_switch(text, field, err);
    case OPT_JSON:
        return set_json(field, text, err);
    case OPT_SIGNAL:
        return value_signal(text, field, err);
    case OPT_CAP:
        return value_cap(text, field, err);
    case OPT_PTY_SIZE:
        return value_pty_size(text, field, err);
    case OPT_CHOICE:
        return find_choice(option->value, (struct span){text, strlen(text)}, field, err);
    case OPT_CHOICES:
        return add_choices(option->value, text, field, err);
    case OPT_ACTION:
        return set_action(&policy->call, option, text, err);
    default:
        return fail(err, "its type has no parser");
    }
}

static void add_quantity(struct strings *values, uint64_t number, const char *unit)
{
    strings_adopt(values,
                  number == UNLIMITED ? xstrdup("none") : xasprintf("%" PRIu64 "%s", number, unit));
}

static void add_words(struct strings *values, const char *words, unsigned bits)
{
    struct span word;

    for (unsigned i = 0; (word = choice(words, i)).len > 0; i++)
        if (bits & (1U << i))
            strings_adopt(values, xstrndup(word.data, word.len));
}

struct strings field_values(const struct policy *policy, const struct option_spec *option)
{
    const struct option_traits *type = &types[option->type];
    const void *field = (const char *)policy + option->field;
    const struct pty_size *size = field;
    const struct cap *cap = field;
    struct strings values = {0};

    if (type->parse_number)
        add_quantity(&values, *(const uint64_t *)field, type->unit);
    else if (type->is_text)
        strings_add_all(&values, *(char *const *)field);
    else if (type->is_list)
        strings_extend(&values, field);
    else if (option->type == OPT_SWITCH)
        strings_add(&values, *(const bool *)field ? "yes" : "no");
    else if (option->type == OPT_JSON)
        strings_add(&values, policy->format == FORMAT_JSON ? "yes" : "no");
    else if (option->type == OPT_SIGNAL)
        strings_add(&values, signal_name(*(const int *)field, (char[SIGNAL_NAME_SIZE]){0}));
    else if (option->type == OPT_CAP)
        add_quantity(&values, cap->size, cap->in_chars ? "chars" : "");
    else if (option->type == OPT_PTY_SIZE)
        strings_adopt(&values, xasprintf("%ux%u", size->columns, size->rows));
    else if (option->type == OPT_CHOICE)
        add_words(&values, option->value, 1U << *(const unsigned *)field);
    else if (option->type == OPT_CHOICES)
        add_words(&values, option->value, *(const unsigned *)field);
    return values;
}

void field_drop_repeats(struct policy *policy, const struct option_spec *option)
{
    void *field = (char *)policy + option->field;

    if (types[option->type].is_list)
        strings_keep_last(field, option->type == OPT_VARIABLES ? '=' : '\0');
}

void field_free(struct policy *policy, const struct option_spec *option)
{
    void *field = (char *)policy + option->field;

    if (types[option->type].is_list)
        strings_free(field);
    else if (types[option->type].is_text)
        free_pointer(field);
}
