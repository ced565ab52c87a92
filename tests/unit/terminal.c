/* --clean, --normalize, and output on its way to a terminal. */
#include "unit.h"

#include "../fuzz/terminal.h"

static void cleaned(const char *text, struct buf *out)
{
    treat(CLEANED, span_of(text), NULL, out);
}

static void normalized(const char *text, struct buf *out)
{
    treat(NORMALIZED, span_of(text), NULL, out);
}

static void filtered(const char *text, struct buf *out)
{
    treat(FILTERED_WITH_COLOURS, span_of(text), NULL, out);
}

static void for_seeded_output(void (*property)(struct span input))
{
    static const char *const pieces[] = {"\033",     "\033[",      "\033]",
                                         "\a",       "31",         "m",
                                         "K",        "2G",         "D",
                                         "\r",       "\n",         "\b",
                                         "\xc2",     "\x9b",       "€",
                                         "\xe2\x82", " ",          " ",
                                         ".",        ":",          "-",
                                         "1",        "5s",         "ms",
                                         "12:34:56", "2024-01-02", "Jan 2 ",
                                         "pid ",     "==",         "/tmp/",
                                         "a.",       "Xy12Zq",     "0x7ffd12345678",
                                         "<",        ">",          NULL};

    for (uint64_t round = 0, seed = 1; round < 2000; round++) {
        struct buf input = {0};

        add_random(&seed, pieces, 40, &input);
        property(buf_span(&input));
        buf_free(&input);
    }
}

TEST(cleaning_removes_escapes)
{
    static const struct row rows[] = {
        {"plain\té\n\n", NULL},         {"\033[1;31mred\033[0m", "red"},
        {"\033]0;title\atext", "text"}, {"\033]8;;http://a\033\\link\033]8;;\033\\", "link"},
        {"\033(Ba\033=b\a", "ab"},      {"\033]0;never closed\nnext", "\nnext"},
        {"cut\033[3", "cut"},           {"\xc2\033[m\x9b", UTF8_REPLACEMENT UTF8_REPLACEMENT},
    };

    expect_rows(cleaned, rows);
}

TEST(cleaning_leaves_what_the_screen_would_show)
{
    static const struct row rows[] = {
        {"a\r\nb\r\n", "a\nb\n"},
        {"10%\r50%\r100%\n", "100%\n"},
        {"abcdef\rxy", "xycdef"},
        {"ééé\rx", "xéé"},
        {"abcdef\rxy\033[K", "xy"},
        {"abc\033[2K\rx", "x"},
        {"ab\b\b\bx", "xb"},
        {"abc\033[2Gx", "axc"},
        {"a\033[4Gx", "a  x"},
        {"abc\033[2Dx", "axc"},
        {"done\r", "done"},
        {"abc\033[2Kd\033[2Ke\rf", "f   e"},
        {"abcd\r\033[K\033[3Gx\n\033[4Gy", "  x\n   y"},
    };

    expect_rows(cleaned, rows);
}

TEST(an_endless_line_is_cleaned_in_bounded_memory)
{
    struct cleaner cleaner = {0};
    struct buf out = {0};

    for (int i = 0; i < CLEAN_LINE_CELLS; i++)
        clean(&cleaner, span_of("abc"), &out);
    ck_assert_uint_le(cleaner.room, CLEAN_LINE_CELLS);
    clean_finish(&cleaner, &out);
    ck_assert_uint_eq(out.len, 3 * CLEAN_LINE_CELLS);
    clean_free(&cleaner);
    buf_free(&out);
}

TEST(normalizing_replaces_what_differs_between_runs)
{
    static const struct row rows[] = {
        {"at 2024-01-02T03:04:05.678Z.", "at <TIME>."},
        {"2024-01-02 03:04:05,678 INFO", "<TIME> INFO"},
        {"Tue Jan  2 03:04:05 UTC 2024", "<TIME>"},
        {"Tue, 02 Jan 2024 03:04:05 +0100", "<TIME>"},
        {"[03:04:05]", "[<TIME>]"},
        {"time:03:04:05", "time:<TIME>"},
        {"app.log:2024-01-02 03:04:05", "app.log:<TIME>"},
        {"5 passed in 0.12s", "5 passed in <DURATION>"},
        {"real\t0m1.003s", "real\t<DURATION>"},
        {"(12 ms), 3 seconds", "(<DURATION>), <DURATION>"},
        {"pid 4242, PID=7", "pid <PID>, PID=<PID>"},
        {"==123==ERROR", "==<PID>==ERROR"},
        {"/proc/99/fd", "/proc/<PID>/fd"},
        {"<Foo at 0x7f3a1c2d4e50>", "<Foo at <ADDR>>"},
        {"123e4567-e89b-12d3-a456-426614174000", "<UUID>"},
        {"/tmp/tmp.Ab3dEf9hIj/x", "/tmp/<TMP>/x"},
        {"/tmp/ccAb12Cd.o", "/tmp/<TMP>.o"},
        {"/tmp/build.Xy12Zq", "/tmp/build.<TMP>"},
        {"\033[32m1\033[0m5ms\n", "<DURATION>\n"},
    };

    expect_rows(normalized, rows);
}

TEST(normalizing_leaves_counts_and_versions_alone)
{
    static const struct row rows[] = {
        {"12 passed, 3 skipped, 5 samples", NULL},
        {"gcc 12.2.0, v1.2.3, 1.0.2s, Python 3.11", NULL},
        {"main.c:12:34: error", NULL},
        {"a.c:12:34:56: error, src/Makefile:1:23:45", NULL},
        {"10.0.0.1:8080", NULL},
        {"00:11:22:33:44:55", NULL},
        {"-Xmx512m, 512m, 64M, 100%", NULL},
        {"0xdeadbeef 0x10", NULL},
        {"rapid 42, k8s, s3", NULL},
        {"/tmp/build.output", NULL},
        {"x == 12", NULL},
    };

    expect_rows(normalized, rows);
}

TEST(a_terminal_gets_colours_and_no_other_control)
{
    static const struct row rows[] = {
        {"é\ta\r\n", NULL},
        {"\033[38;5;1mred", "\033[38;5;1mred\033[0m"},
        {"\033[2J\033[Ha\033[6n", "a"},
        {"\033]52;c;YQ==\aa", "a"},
        {"\033P$q\033\\a", "a"},
        {"\033[>4;2ma", "a"},
        {"\033ca\016\b\a", "a"},
        {"\xc2\x9b"
         "2J",
         "2J"},
        {"\x9b"
         "2J\xe2\x82",
         "?2J?"},
    };

    expect_rows(filtered, rows);
}

TEST(text_cannot_be_concealed_on_a_terminal)
{
    static const struct row rows[] = {
        {"\033[8ma\033[008mb\033[8:1mc", "abc"},
        {"\033[1;8;31ma", "\033[1;31ma\033[0m"},
        {"\033[;8ma\033[8;m", "\033[ma\033[m\033[0m"},
        {"\033[38;5;8;48;2;8;8;8;8m", "\033[38;5;8;48;2;8;8;8m\033[0m"},
        {"\033[38:5:8;8;28;18m", "\033[38:5:8;28;18m\033[0m"},
        {"\033[1;38;8m\033[38;5:1;8ma", "\033[1ma\033[0m"},
    };

    expect_rows(filtered, rows);
}

TEST(a_sequence_may_be_split_anywhere)
{
    for_seeded_output(treatment_ignores_chunks);
}

TEST(cleaning_or_normalizing_twice_changes_nothing)
{
    for_seeded_output(treating_twice_changes_nothing);
}

TEST(no_input_gets_a_control_through)
{
    for_seeded_output(treatment_leaves_no_control);
}
