#include "output/normalize.h"

#include <ctype.h>

#define DIGITS "0123456789"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LETTERS LOWER_CASE UPPER_CASE
#define HEX DIGITS "abcdefABCDEF"
#define MONTHS "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"

/*
 * The matchers take a position and return the position after their match, or NULL. They pass a
 * NULL on, so they nest without a test at each step.
 */

static const char *run_of(const char *at, const char *set, size_t least, size_t most)
{
    size_t len = at ? strspn(at, set) : 0;

    return at && len >= least && len <= most ? at + len : NULL;
}

/* In a shape, 9 is any digit. */
static const char *shape(const char *at, const char *form)
{
    for (; at && *form; at++, form++)
        if (*form == '9' ? !isdigit((unsigned char)*at) : *at != *form)
            return NULL;
    return at;
}

/* The first of some words, separated by "|", that matches. */
static const char *one_of(const char *at, const char *words)
{
    while (at && *words) {
        size_t len = strcspn(words, "|");

        if (*at == *words && strncmp(at, words, len) == 0)
            return at + len;
        words += len + (words[len] == '|');
    }
    return NULL;
}

static const char *either(const char *first, const char *second)
{
    return first ? first : second;
}

static bool in_word(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_';
}

/* A placeholder counts as a word, as did what it replaced: so a second pass finds nothing new. */
static const char *word_end(const char *at)
{
    return at && !in_word(*at) && *at != '<' ? at : NULL;
}

static const char *clock_time(const char *at)
{
    const char *seconds = either(shape(at, "99:99:99"), shape(at, "9:99:99"));

    return either(run_of(one_of(seconds, ".|,"), DIGITS, 1, 12), seconds);
}

static const char *zone(const char *at)
{
    const char *sign = one_of(at, "+|-| +| -");
    const char *name = word_end(one_of(at, "Z| UTC| GMT"));

    return either(either(name, shape(sign, "99:99")), either(shape(sign, "9999"), at));
}

static const char *match_time(const char *at)
{
    const char *date = either(shape(at, "9999-99-99"), shape(at, "9999/99/99"));
    const char *day = either(one_of(one_of(at, "Mon|Tue|Wed|Thu|Fri|Sat|Sun"), ", | "), at);
    const char *unix_style = run_of(run_of(one_of(day, MONTHS), " ", 1, 2), DIGITS, 1, 2);
    const char *mail_style =
        shape(one_of(one_of(one_of(run_of(day, DIGITS, 1, 2), " |/"), MONTHS), " |/"), "9999");
    const char *end = clock_time(one_of(either(date, either(unix_style, mail_style)), "T| |_|:"));

    if (end && unix_style) {
        const char *named_zone = run_of(shape(end, " "), UPPER_CASE, 2, 5);
        const char *year = either(word_end(shape(end, " 9999")), end);

        return word_end(either(shape(named_zone, " 9999"), zone(year)));
    }
    end = word_end(zone(either(end, clock_time(at))));
    /* A time that more groups follow is really a hardware address. */
    return shape(end, ":9") && !date ? NULL : end;
}

static const char *one_duration(const char *at)
{
    const char *number = run_of(at, DIGITS, 1, 12);

    number = either(run_of(shape(number, "."), DIGITS, 1, 12), number);
    const char *spelled =
        one_of(either(shape(number, " "), number),
               "milliseconds|microseconds|nanoseconds|seconds|second|secs|sec|minutes|"
               "minute|mins|min|hours|hour|ms|\xc2\xb5s|ns");
    return either(spelled, either(one_of(number, "us|s|m|h"), word_end(shape(number, " s"))));
}

static const char *match_duration(const char *at)
{
    const char *end = one_duration(at);
    size_t parts = 1;

    for (const char *more;
         parts < 4 && (more = either(one_duration(end), one_duration(shape(end, " ")))); parts++)
        end = more;
    /* Alone, "512m" is as likely to be a size. */
    return end && parts == 1 && end[-1] == 'm' ? NULL : word_end(end);
}

static const char *match_address(const char *at)
{
    /* Shorter numbers are mostly constants, such as error codes. */
    return word_end(run_of(shape(at, "0x"), HEX, 9, 16));
}

static const char *match_uuid(const char *at)
{
    at = run_of(at, HEX, 8, 8);
    for (int group = 0; group < 3; group++)
        at = run_of(shape(at, "-"), HEX, 4, 4);
    return word_end(run_of(shape(at, "-"), HEX, 12, 12));
}

static const char *match_pid(const char *at)
{
    const char *end = word_end(run_of(at, DIGITS, 1, 7));

    return shape(end, ".9") ? NULL : end;
}

static const char *match_framed_pid(const char *at)
{
    const char *end = run_of(at, DIGITS, 1, 7);

    return shape(end, "==") ? end : NULL;
}

/* The names that mktemp, Python, gcc, go and pytest make. */
static const char *match_temporary(const char *at)
{
    const char *end = run_of(shape(at, "tmp."), LETTERS DIGITS, 6, 12);

    end = either(end, run_of(shape(at, "tmp"), LOWER_CASE "_" DIGITS, 8, 8));
    end = either(end, run_of(shape(at, "cc"), LETTERS DIGITS, 6, 6));
    return word_end(either(end, run_of(one_of(at, "go-build|pytest-"), DIGITS, 1, 12)));
}

/* The random end of a name from a template such as build.XXXXXX, in a temporary directory. */
static const char *match_template(const char *at)
{
    const char *end = word_end(run_of(at, LETTERS DIGITS, 6, 12));

    return end && strspn(at, LOWER_CASE) < (size_t)(end - at) ? end : NULL;
}

static bool ends_with_any(const struct buf *text, const char *words)
{
    while (*words) {
        size_t len = strcspn(words, "|");

        if (text->len >= len && strncasecmp(buf_text(text) + text->len - len, words, len) == 0 &&
            (!isalpha((unsigned char)*words) || text->len == len ||
             !isalpha((unsigned char)text->data[text->len - len - 1])))
            return true;
        words += len + (words[len] == '|');
    }
    return false;
}

/* Whether the text ends with "/tmp/" and a plain name up to a separator. */
static bool in_temporary_name(const struct buf *text)
{
    struct buf before = *text;

    if (!ends_with_any(text, ".|-"))
        return false;
    while (before.len > 0 && text->len - before.len < 64 &&
           strchr(LETTERS "._-", before.data[before.len - 1]))
        before.len--;
    return ends_with_any(&before, "/tmp/");
}

/* Whether the text ends as "a.c:" or "src/Makefile:" do. */
static bool after_file_name(const struct buf *text)
{
    if (!ends_with_any(text, ":"))
        return false;
    const char *first = buf_text(text), *word = first + text->len - 1;

    while (word > first && in_word(word[-1]))
        word--;
    return word > first && isalpha((unsigned char)*word) && strchr("./", word[-1]);
}

static const struct rule {
    const char *after; /* what must come before, or NULL */
    const char *(*match)(const char *at);
    const char *placeholder;
} rules[] = {
    {NULL, match_uuid, "<UUID>"},
    {NULL, match_time, "<TIME>"},
    {NULL, match_address, "<ADDR>"},
    {NULL, match_duration, "<DURATION>"},
    {"pid |pid=|pid: |pid:|pid\": |pid\":|ppid |ppid=|tid |tid=|process |/proc/", match_pid,
     "<PID>"},
    {"==", match_framed_pid, "<PID>"},
    {"/tmp/|/shm/|/pytest-of-root/", match_temporary, "<TMP>"},
};

/* Replaces the word at `at` if a rule matches, and returns what follows it. */
static const char *replace(const char *at, struct buf *out)
{
    const char *end;

    /* Digits after a dot or colon belong to a version, a line number or an address. */
    bool inside_number =
        isdigit((unsigned char)*at) && out->len >= 2 && strchr(".:", out->data[out->len - 1]) &&
        (isdigit((unsigned char)out->data[out->len - 2]) || out->data[out->len - 2] == '>');

    /* A line and columns, however much they look like a time. */
    if (clock_time(at) && after_file_name(out))
        return NULL;
    for (size_t i = 0; i < COUNT(rules) && !inside_number; i++) {
        if ((end = rules[i].match(at)) && (!rules[i].after || ends_with_any(out, rules[i].after))) {
            buf_puts(out, rules[i].placeholder);
            return end;
        }
    }
    if (in_temporary_name(out) && (end = match_template(at))) {
        buf_puts(out, "<TMP>");
        return end;
    }
    return NULL;
}

static bool normalize_once(const char *line, struct buf *out)
{
    bool changed = false;

    for (const char *at = line; *at;) {
        const char *end = in_word(*at) ? replace(at, out) : NULL;

        changed |= end != NULL;
        if (!end) {
            for (end = at + 1; *end && in_word(*end) == in_word(*at); end++)
                ;
            buf_add(out, at, (size_t)(end - at));
        }
        at = end;
    }
    return changed;
}

void normalize_line(const char *line, struct buf *out)
{
    AUTO_BUF struct buf text = {0};

    /* A replacement can change how its neighbour reads. Each one uses up text, so this ends. */
    for (bool changed = normalize_once(line, &text); changed;) {
        AUTO_BUF struct buf previous = text;

        text = (struct buf){0};
        changed = normalize_once(buf_text(&previous), &text);
    }
    buf_add(out, text.data, text.len);
}
