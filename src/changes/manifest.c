#include "changes/manifest.h"

#include "base/alloc.h"
#include "base/path.h"
#include "policy/value.h"

/* libbsd warns unless it is told which strnvis is meant. */
#define LIBBSD_OPENBSD_VIS
#include <bsd/vis.h>
#include <inttypes.h>

#define HEADING "sbxrun-changes "
#define VERSION 1
#define ENDING "end "
#define ENDING_LEN (sizeof(ENDING) - 1 + SUM_SIZE)
#define DAMAGED "it is damaged"

bool file_state_is_same(const struct file_state *a, const struct file_state *b)
{
    return a->type == b->type && a->mode == b->mode && strcmp(a->sum, b->sum) == 0;
}

void manifest_add(struct manifest *manifest, const struct saved_change *change)
{
    manifest->items = xgrow(manifest->items, manifest->count, sizeof(*change));
    manifest->items[manifest->count++] = *change;
}

static int compare(const void *a, const void *b)
{
    return path_compare(((const struct saved_change *)a)->path,
                        ((const struct saved_change *)b)->path);
}

const struct saved_change *manifest_find(const struct manifest *manifest, const char *path)
{
    const struct saved_change key = {.path = (char *)path};

    if (manifest->count == 0)
        return NULL;
    return bsearch(&key, manifest->items, manifest->count, sizeof(key), compare);
}

static void add_state(const struct file_state *state, struct buf *text)
{
    buf_printf(text, "%c %o %s ", state->type, state->mode, state->sum[0] ? state->sum : "-");
}

void manifest_format(struct manifest *manifest, struct buf *text)
{
    if (manifest->count > 1)
        qsort(manifest->items, manifest->count, sizeof(*manifest->items), compare);
    buf_printf(text, HEADING "%d\n", VERSION);
    for (size_t i = 0; i < manifest->count; i++) {
        const struct saved_change *change = &manifest->items[i];

        if (i > 0 && compare(change, change - 1) == 0)
            continue;
        add_state(&change->before, text);
        add_state(&change->after, text);
        buf_printf(text, "%" PRIu64 " ", change->modified_ns);
        buf_commit(text, (size_t)strvis(buf_reserve(text, 4 * strlen(change->path) + 1),
                                        change->path, VIS_OCTAL | VIS_WHITE));
        buf_putc(text, '\n');
    }
    SHA256Data((const uint8_t *)text->data, text->len, manifest->sum);
    buf_printf(text, ENDING "%s\n", manifest->sum);
}

/* The next word of a line, or "". */
static const char *word(char **rest)
{
    return *rest ? strsep(rest, " ") : "";
}

static bool consists_of(const char *text, const char *bytes, size_t least, size_t most)
{
    size_t len = strspn(text, bytes);

    return !text[len] && len >= least && len <= most;
}

static bool parse_state(char **rest, const char *types, struct file_state *state)
{
    const char *type = word(rest), *mode = word(rest), *sum = word(rest);

    if (!consists_of(type, types, 1, 1) || !consists_of(mode, "01234567", 1, 4))
        return false;
    *state = (struct file_state){.type = (enum file_type) * type,
                                 .mode = (unsigned)strtoul(mode, NULL, 8)};
    if (state->type != FILE_REGULAR && state->type != FILE_LINK)
        return strcmp(sum, "-") == 0;
    if (!consists_of(sum, "0123456789abcdef", SUM_SIZE - 1, SUM_SIZE - 1))
        return false;
    memcpy(state->sum, sum, SUM_SIZE);
    return true;
}

static bool is_tidy(const char *path)
{
    if (path[0] != '/' || strlen(path) >= PATH_MAX)
        return false;
    for (size_t len; *path++; path += len) {
        len = strcspn(path, "/");
        if (len > NAME_MAX || (len <= 2 && strncmp(path, "..", len) == 0))
            return false;
    }
    return true;
}

static bool parse_change(char *line, struct manifest *manifest)
{
    struct saved_change change;
    struct error unused;

    if (!parse_state(&line, "-fdlpo?", &change.before) ||
        !parse_state(&line, "-fdlp", &change.after) ||
        !value_number(word(&line), 0, INT64_MAX, &change.modified_ns, &unused) || !line)
        return false;

    AUTO_FREE char *path = xstrdup(line);
    int len = strunvis(path, line);

    if (len < 0 || (size_t)len != strlen(path) || !is_tidy(path))
        return false;
    if (manifest->count > 0 && path_compare(manifest->items[manifest->count - 1].path, path) >= 0)
        return false;

    AUTO_FREE char *dir = path_parent(path);
    const struct saved_change *parent = manifest_find(manifest, dir);

    /* Nothing can lie beneath what will be no directory. */
    if (parent && parent->after.type != FILE_DIR && change.after.type != FILE_NONE)
        return false;
    change.path = xstrdup(path);
    manifest_add(manifest, &change);
    return true;
}

/* Takes the last line off, if it has the sum of the rest. */
static bool take_ending(struct buf *text, struct manifest *manifest)
{
    if (text->len < ENDING_LEN || strlen(text->data) != text->len)
        return false;

    size_t len = text->len - ENDING_LEN;
    AUTO_FREE char *ending =
        xasprintf("\n" ENDING "%s\n", SHA256Data((const uint8_t *)text->data, len, manifest->sum));

    if (!ends_with(text->data, ending))
        return false;
    buf_truncate(text, len - 1);
    return true;
}

bool manifest_parse(struct buf *text, struct manifest *manifest, struct error *err)
{
    uint64_t version = number_after(buf_text(text), HEADING);

    *manifest = (struct manifest){0};
    if (!starts_with(buf_text(text), HEADING) || version == 0)
        return fail(err, DAMAGED ", or --save-changes did not make it");
    if (version > VERSION)
        return fail(err,
                    "it has version %" PRIu64 ", and this sbxrun reads version %d; use a newer one",
                    version, VERSION);
    if (!take_ending(text, manifest))
        return fail(err, DAMAGED ", since it is cut short or was edited; save the changes again");

    char *rest = strchr(text->data, '\n');

    if (rest)
        rest++;
    while (rest)
        if (manifest->count == MANIFEST_MOST_CHANGES ||
            !parse_change(strsep(&rest, "\n"), manifest))
            return fail(err, DAMAGED " at line %zu; save the changes again", manifest->count + 2);
    return true;
}

void manifest_free(struct manifest *manifest)
{
    for (size_t i = 0; i < manifest->count; i++)
        free(manifest->items[i].path);
    free(manifest->items);
    *manifest = (struct manifest){0};
}
