#include "policy/value.h"

#include "base/alloc.h"
#include "base/signame.h"

#include <ctype.h>
#include <inttypes.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LARGEST ((uint64_t)INT64_MAX)
#define GIB (KIB * MIB)
#define TIB (KIB * GIB)
#define LONGEST_NAME 64
#define LARGEST_PTY 9999

struct unit {
    const char *name;
    uint64_t scale;
};

static const struct unit time_units[] = {
    {"", 1000},     {"ms", 1},      {"s", 1000},     {"m", 60000},
    {"min", 60000}, {"h", 3600000}, {"d", 86400000}, {NULL, 0},
};

static const struct unit size_units[] = {
    {"", 1},      {"b", 1},    {"k", KIB},   {"kb", KIB},  {"kib", KIB},
    {"m", MIB},   {"mb", MIB}, {"mib", MIB}, {"g", GIB},   {"gb", GIB},
    {"gib", GIB}, {"t", TIB},  {"tb", TIB},  {"tib", TIB}, {NULL, 0},
};

/* Scales a decimal without floating point, so that every machine gives the same digest. */
static uint64_t multiply(struct span whole, struct span fraction, uint64_t scale)
{
    uint64_t value = 0, part = 0;
    bool inexact = false;

    for (size_t i = 0; i < whole.len; i++) {
        if (value > LARGEST / 10)
            return UNLIMITED;
        value = value * 10 + (uint64_t)(whole.data[i] - '0');
    }
    for (size_t i = fraction.len; i > 0; i--) {
        part += (uint64_t)(fraction.data[i - 1] - '0') * scale;
        inexact |= part % 10 != 0;
        part /= 10;
    }
    return value > LARGEST / scale ? UNLIMITED : value * scale + part + inexact;
}

/* Takes a number and its unit from the front of the text. NULL if they are not there. */
static const struct unit *take(const char **text, const struct unit *units, uint64_t *value)
{
    struct span whole = {*text, strspn(*text, DIGITS)}, fraction = {whole.data + whole.len, 0};

    if (*fraction.data == '.' && isdigit((unsigned char)fraction.data[1]))
        fraction = (struct span){fraction.data + 1, strspn(fraction.data + 1, DIGITS)};
    const char *name = fraction.data + fraction.len;

    if (*name == ' ' && isalpha((unsigned char)name[1]))
        name++;
    size_t len = strspn(name, LETTERS);

    for (; whole.len + fraction.len > 0 && units->name; units++) {
        if (strlen(units->name) == len && strncasecmp(units->name, name, len) == 0) {
            *value = multiply(whole, fraction, units->scale);
            *text = name + len;
            return units;
        }
    }
    return NULL;
}

bool value_duration(const char *text, uint64_t *ms, struct error *err)
{
    uint64_t last_scale = UNLIMITED;

    *ms = UNLIMITED;
    if (strcasecmp(text, "none") == 0)
        return true;
    *ms = 0;
    do {
        uint64_t part;
        const struct unit *unit = take(&text, time_units, &part);

        if (!unit || unit->scale >= last_scale || (!*unit->name && *text))
            return fail(err, "not a duration; write it like 30s, 500ms, 1m30s, 2h or none");
        if (part > LARGEST - *ms)
            return fail(err, "too long; write none for no limit");
        *ms += part;
        last_scale = unit->scale;
        text += text[0] == ' ' && text[1];
    } while (*text);
    return true;
}

bool value_size(const char *text, uint64_t *bytes, struct error *err)
{
    *bytes = UNLIMITED;
    if (strcasecmp(text, "none") == 0)
        return true;
    if (!take(&text, size_units, bytes) || *text)
        return fail(err, "not a size; write it like 4000, 64K, 256M, 1.5G or none");
    if (*bytes > LARGEST)
        return fail(err, "too large; write none for no limit");
    return true;
}

bool value_cap(const char *text, struct cap *cap, struct error *err)
{
    static const char suffix[] = "chars";
    size_t len = strlen(text);

    cap->in_chars = len > strlen(suffix) && strcasecmp(text + len - strlen(suffix), suffix) == 0;
    if (cap->in_chars) {
        len -= strlen(suffix);
        len -= text[len - 1] == ' ';
    }
    AUTO_FREE char *size = xstrndup(text, len);

    if (!value_size(size, &cap->size, err))
        return false;
    cap->in_chars &= cap->size != UNLIMITED;
    return true;
}

bool value_number(const char *text, uint64_t least, uint64_t most, uint64_t *number,
                  struct error *err)
{
    size_t len = strspn(text, DIGITS);

    *number = multiply((struct span){text, len}, (struct span){"", 0}, 1);
    if (len == 0 || text[len] || *number < least || *number > most)
        return fail(err, "not a whole number from %" PRIu64 " to %" PRIu64, least, most);
    return true;
}

bool value_switch(const char *text, bool *on, struct error *err)
{
    *on = strcasecmp(text, "yes") == 0 || strcasecmp(text, "true") == 0;
    if (!*on && strcasecmp(text, "no") != 0 && strcasecmp(text, "false") != 0)
        return fail(err, "write yes or no");
    return true;
}

bool value_pty_size(const char *text, struct pty_size *size, struct error *err)
{
    size_t len = strcspn(text, "xX");
    AUTO_FREE char *first = xstrndup(text, len);
    uint64_t columns, rows;

    if (!text[len] || !value_number(first, 1, LARGEST_PTY, &columns, err) ||
        !value_number(text + len + 1, 1, LARGEST_PTY, &rows, err))
        return fail(err, "not a terminal's size; write columns and rows, like 132x50");
    *size = (struct pty_size){.columns = (unsigned)columns, .rows = (unsigned)rows};
    return true;
}

bool value_name(const char *text, struct error *err)
{
    size_t len = strspn(text, LETTERS DIGITS "._-");

    if (text[len] || len > LONGEST_NAME || !isalnum((unsigned char)text[0]))
        return fail(err,
                    "a name has up to %d letters, digits, \".\", \"_\" and \"-\", and starts with "
                    "a letter or digit",
                    LONGEST_NAME);
    return true;
}

bool value_signal(const char *text, int *number, struct error *err)
{
    *number = signal_parse(text);
    return *number || fail(err, "no such signal; write it like TERM, SIGINT or 15");
}
