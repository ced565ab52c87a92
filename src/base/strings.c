#include "base/strings.h"

#include "base/alloc.h"

void strings_adopt(struct strings *list, char *text)
{
    list->items = xgrow(list->items, list->count + 1, sizeof(*list->items));
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
}

void strings_add(struct strings *list, const char *text)
{
    strings_adopt(list, xstrdup(text));
}

void strings_add_array(struct strings *list, const char *const *texts)
{
    for (; texts && *texts; texts++)
        strings_add(list, *texts);
}

void strings_extend(struct strings *list, const struct strings *more)
{
    strings_add_array(list, (const char *const *)more->items);
}

bool strings_has(const struct strings *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

void strings_remove(struct strings *list, size_t index)
{
    free(list->items[index]);
    memmove(&list->items[index], &list->items[index + 1],
            (list->count - index) * sizeof(*list->items));
    list->count--;
}

static int compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strings_sort(struct strings *list)
{
    if (list->count > 1)
        qsort(list->items, list->count, sizeof(*list->items), compare);
}

bool strings_search(const struct strings *sorted, const char *text)
{
    return sorted->count > 0 &&
           bsearch(&text, sorted->items, sorted->count, sizeof(*sorted->items), compare);
}

struct keyed {
    struct span key;
    size_t place;
};

static int compare_keys(struct span a, struct span b)
{
    if (a.len != b.len)
        return a.len < b.len ? -1 : 1;
    return memcmp(a.data, b.data, a.len);
}

static int compare_keyed(const void *first, const void *second)
{
    const struct keyed *a = first, *b = second;
    int order = compare_keys(a->key, b->key);

    return order ? order : (a->place > b->place) - (a->place < b->place);
}

void strings_keep_last(struct strings *list, char separator)
{
    if (list->count < 2)
        return;
    AUTO_FREE struct keyed *sorted = xcalloc(list->count, sizeof(*sorted));
    char **items = list->items;
    size_t kept = 0;

    for (size_t i = 0; i < list->count; i++)
        sorted[i] =
            (struct keyed){{items[i], (size_t)(strchrnul(items[i], separator) - items[i])}, i};
    qsort(sorted, list->count, sizeof(*sorted), compare_keyed);
    /* From the back, each item takes the place of the one before it with the same key. */
    for (size_t i = list->count - 1; i > 0; i--) {
        struct keyed *earlier = &sorted[i - 1], *later = &sorted[i];

        if (compare_keys(earlier->key, later->key) != 0)
            continue;
        free(items[earlier->place]);
        items[earlier->place] = items[later->place];
        items[later->place] = NULL;
        earlier->key = later->key;
    }
    for (size_t i = 0; i < list->count; i++)
        if (items[i])
            items[kept++] = items[i];
    items[kept] = NULL;
    list->count = kept;
}

void strings_free(struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free_pointer(&list->items[i]);
    free_pointer(&list->items);
    *list = (struct strings){0};
}

bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *text, const char *suffix)
{
    size_t len = strlen(text), suffix_len = strlen(suffix);

    return len >= suffix_len && strcmp(text + len - suffix_len, suffix) == 0;
}

uint64_t number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);

    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}
