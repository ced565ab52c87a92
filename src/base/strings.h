/* A list of strings that it owns, and small tests on strings. All zeroes is an empty list. */
#pragma once

#include "base/base.h"

#define AUTO_STRINGS AUTO(strings_free)

struct strings {
    char **items; /* followed by NULL, once anything was added */
    size_t count;
};

/* Adds a string from malloc, which the list then owns. */
void strings_adopt(struct strings *list, char *text);
void strings_add(struct strings *list, const char *text);
#define strings_add_all(list, ...) strings_add_array(list, (const char *const[]){__VA_ARGS__, NULL})
void strings_add_array(struct strings *list, const char *const *texts);
void strings_extend(struct strings *list, const struct strings *more);
bool strings_has(const struct strings *list, const char *text);
void strings_remove(struct strings *list, size_t index);
/* In byte order, whatever the locale. */
void strings_sort(struct strings *list);
/* As strings_has, for a sorted list, and in logarithmic time. */
bool strings_search(const struct strings *sorted, const char *text);
/*
 * Leaves one item for each key: the last, in the place of the first. An item's key is its text up
 * to the first `separator`, or with '\0' all of it.
 */
void strings_keep_last(struct strings *list, char separator);
/* Leaves it empty, and preserves errno. */
void strings_free(struct strings *list);

bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);
/* The number after `label` in text, or 0 if the label is absent. */
uint64_t number_after(const char *text, const char *label);
