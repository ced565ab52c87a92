#include "unit.h"

#include "base/alloc.h"
#include "base/utf8.h"

static Suite *all_tests(void)
{
    static Suite *suite;

    if (!suite)
        suite = suite_create("sbxrun");
    return suite;
}

/* Each test is a case of its own, so that CK_RUN_CASE=NAME runs it alone. */
void unit_add(const TTest *test)
{
    TCase *one = tcase_create(test->name);

    tcase_set_timeout(one, 120);
    tcase_add_test(one, test);
    suite_add_tcase(all_tests(), one);
}

void expect_text(const char *input, struct buf *actual, const char *expected)
{
    bool whole = !ends_with(expected, "...");
    struct span found = buf_span(actual), wanted = {expected, strlen(expected) - (whole ? 0 : 3)};

    if (!same(take_bytes(&found, whole ? found.len : wanted.len), wanted)) {
        struct buf message = {0};

        utf8_add_printable(&message, input);
        buf_puts(&message, "\n      gave: ");
        utf8_add_printable(&message, buf_text(actual));
        buf_puts(&message, "\n  expected: ");
        utf8_add_printable(&message, expected);
        ck_abort_msg("%.3000s", buf_text(&message));
    }
    buf_free(actual);
}

void expect_each_row(void (*convert)(const char *input, struct buf *out), const struct row *rows,
                     size_t count)
{
    for (const struct row *row = rows; row < rows + count; row++) {
        struct buf out = {0};

        convert(row->input, &out);
        expect_text(row->input, &out, row->output ? row->output : row->input);
    }
}

bool accepted(bool ok, const struct error *err, struct buf *out)
{
    if (!ok)
        buf_printf(out, "refused: %s", err->text);
    return ok;
}

void split(const char *text, struct strings *list)
{
    for (bool more = *text; more; text++) {
        size_t len = strcspn(text, "|");

        strings_adopt(list, xstrndup(text, len));
        text += len;
        more = *text;
    }
}

void join(const struct strings *list, struct buf *out)
{
    for (size_t i = 0; i < list->count; i++)
        buf_printf(out, "%s%s", i > 0 ? "|" : "", list->items[i]);
}

void add_random(uint64_t *seed, const char *const *pieces, size_t most, struct buf *out)
{
    size_t count = 1;

    while (pieces[count])
        count++;
    for (size_t left = random_below(seed, most); left > 0; left--)
        buf_puts(out, pieces[random_below(seed, count)]);
}

int main(void)
{
    SRunner *runner = srunner_create(all_tests());

    srunner_run_all(runner, CK_SILENT);
    int total = srunner_ntests_run(runner), failures = srunner_ntests_failed(runner);
    TestResult **results = srunner_failures(runner);

    for (int i = 0; i < failures; i++)
        printf("FAIL %s: %s\n", tr_tcname(results[i]), tr_msg(results[i]));
    printf("%d passed, %d failed\n", total - failures, failures);
    free(results);
    srunner_free(runner);
    return failures > 0 || total == 0;
}
