/* What the unit tests share: a way to define one, and tables of input and expected output. */
#ifndef TESTS_UNIT_UNIT_H
#define TESTS_UNIT_UNIT_H

#include "../fuzz/property.h"

#include "base/error.h"
#include "base/strings.h"

#include <check.h>

/* Like START_TEST, but the test adds itself to the suite, so that none can be left off a list. */
#define TEST(name)                                                                                 \
    static void test_##name(int iteration);                                                        \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        static const TTest test = {#name, test_##name, __FILE__, __LINE__};                        \
        unit_add(&test);                                                                           \
    }                                                                                              \
    static void test_##name(int iteration __attribute__((unused)))

void unit_add(const TTest *test);

/* An output that ends in "..." gives the start alone. NULL stands for the input itself. */
struct row {
    const char *input, *output;
};

#define REFUSED "refused: ..."

#define expect_rows(convert, rows) expect_each_row(convert, rows, COUNT(rows))
void expect_each_row(void (*convert)(const char *input, struct buf *out), const struct row *rows,
                     size_t count);
/* Compares as for a row, and frees `actual`. */
void expect_text(const char *input, struct buf *actual, const char *expected);

/* By enum mount_kind. */
extern const char *const mount_kind_names[];

/* Returns `ok`, and if it is false adds "refused: " and the error. */
bool accepted(bool ok, const struct error *err, struct buf *out);
/* Lists are written with "|" between their items. */
void split(const char *text, struct strings *list);
void join(const struct strings *list, struct buf *out);
/* Adds fewer than `most` pieces, each chosen at random from a list that ends with NULL. */
void add_random(uint64_t *seed, const char *const *pieces, size_t most, struct buf *out);

#endif
