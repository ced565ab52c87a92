#include "policy/git_files.h"

#include "base/buf.h"

#include <ctype.h>
#include <limits.h>
#include <strings.h>

#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"

/* See gitformat-index(5). */
#define INDEX_HEADER_SIZE 12
#define ENTRY_STAT_SIZE 40
#define ENTRY_TYPE_AT 26
#define TYPE_SUBMODULE 0xe0
#define FLAG_EXTENDED 0x40

static bool is_named(const char *text, const char *name)
{
    return strspn(text, NAME_BYTES) == strlen(name) && strncasecmp(text, name, strlen(name)) == 0;
}

/* Reads to the end of a value, which may have quotes, escapes and a comment. Returns the rest. */
static const char *take_value(const char *at, struct buf *value)
{
    bool quoted = false;
    size_t kept = 0;

    for (at += strspn(at, " \t"); *at && *at != '\n' && (quoted || !strchr("#;", *at)); at++) {
        if (*at == '"') {
            quoted = !quoted;
        } else if (starts_with(at, "\\\n") || starts_with(at, "\\\r\n")) {
            at = strchr(at, '\n');
        } else if (*at == '\\' && at[1]) {
            const char *letter = strchr("n\nt\tb\b", *++at);

            buf_add(value, letter && isalpha((unsigned char)*at) ? letter + 1 : at, 1);
        } else {
            buf_putc(value, *at);
        }
        if (quoted || !isspace((unsigned char)*at))
            kept = value->len;
    }
    buf_truncate(value, kept);
    return strchrnul(at, '\n');
}

/* Returns what follows a section's header, in which only a quoted subsection can hold a "]". */
static const char *skip_header(const char *at)
{
    for (bool quoted = false; *at && *at != '\n'; at++) {
        if (*at == ']' && !quoted)
            return at + 1;
        if (*at == '\\' && at[1])
            at++;
        else if (*at == '"')
            quoted = !quoted;
    }
    return at;
}

void git_config_values(const char *text, const char *section, const char *key,
                       struct strings *values)
{
    const char *at = starts_with(text, "\xef\xbb\xbf") ? text + 3 : text;
    bool in_section = false;

    while (*(at += strspn(at, " \t\r\n"))) {
        AUTO_BUF struct buf value = {0};
        bool wanted = in_section && is_named(at, key);

        if (*at == '[') {
            in_section = is_named(at + 1, section);
            at = skip_header(at);
            continue;
        }
        at += strspn(at, NAME_BYTES);
        at += strspn(at, " \t");
        at = *at == '=' ? take_value(at + 1, &value) : strchrnul(at, '\n');
        if (wanted && value.len > 0)
            strings_add(values, buf_text(&value));
    }
}

/* In version 4, a name begins with how many bytes to drop from the end of the last. */
static const char *take_dropped(const char *at, const char *end, size_t *dropped)
{
    for (*dropped = 0; at < end && *dropped < PATH_MAX; ++*dropped) {
        *dropped = *dropped << 7 | (*at & 0x7f);
        if (!(*at++ & 0x80))
            break;
    }
    return at;
}

void git_index_submodules(struct span index, size_t hash_size, struct strings *paths)
{
    const size_t flags_at = ENTRY_STAT_SIZE + hash_size;
    AUTO_BUF struct buf name = {0};
    uint32_t count = 0;

    if (index.len < INDEX_HEADER_SIZE || memcmp(index.data, "DIRC", 4) != 0)
        return;

    const char *entry = index.data + INDEX_HEADER_SIZE, *end = index.data + index.len;
    bool is_compressed = index.data[7] == 4;

    for (size_t i = 8; i < INDEX_HEADER_SIZE; i++)
        count = count << 8 | (unsigned char)index.data[i];
    for (; count > 0 && (size_t)(end - entry) > flags_at + 4; count--) {
        const char *at = entry + flags_at + (entry[flags_at] & FLAG_EXTENDED ? 4 : 2);
        size_t dropped = name.len;

        if (is_compressed)
            at = take_dropped(at, end, &dropped);

        size_t len = strnlen(at, (size_t)(end - at));

        if (dropped > name.len || name.len - dropped + len >= PATH_MAX)
            return;
        buf_truncate(&name, name.len - dropped);
        buf_add(&name, at, len);
        if (((unsigned char)entry[ENTRY_TYPE_AT] & 0xf0) == TYPE_SUBMODULE &&
            paths->count < GIT_MOST_SUBMODULES)
            strings_add(paths, buf_text(&name));

        size_t size = (size_t)(at - entry) + len + 1;

        entry += MIN(is_compressed ? size : (size + 7) / 8 * 8, (size_t)(end - entry));
    }
}
