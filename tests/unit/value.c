/* Durations, sizes and numbers. */
#include "unit.h"

#include "output/result.h"
#include "policy/value.h"

#include <inttypes.h>

static void add_number(uint64_t number, struct buf *out)
{
    if (number == UNLIMITED)
        buf_puts(out, "unlimited");
    else
        buf_printf(out, "%" PRIu64, number);
}

static void duration(const char *text, struct buf *out)
{
    struct error err;
    uint64_t ms;

    if (accepted(value_duration(text, &ms, &err), &err, out))
        add_number(ms, out);
}

static void size(const char *text, struct buf *out)
{
    struct error err;
    uint64_t bytes;

    if (accepted(value_size(text, &bytes, &err), &err, out))
        add_number(bytes, out);
}

static void cap(const char *text, struct buf *out)
{
    struct error err;
    struct cap read;

    if (accepted(value_cap(text, &read, &err), &err, out)) {
        add_number(read.size, out);
        buf_puts(out, read.in_chars ? " chars" : " bytes");
    }
}

static void pty_size(const char *text, struct buf *out)
{
    struct pty_size read;
    struct error err;

    if (accepted(value_pty_size(text, &read, &err), &err, out))
        buf_printf(out, "%ux%u", read.columns, read.rows);
}

static void name(const char *text, struct buf *out)
{
    struct error err;

    if (accepted(value_name(text, &err), &err, out))
        buf_puts(out, text);
}

static void described(const char *text, struct buf *out)
{
    describe_duration(strtoull(text, NULL, 10), out);
    buf_putc(out, ' ');
    describe_size(strtoull(text, NULL, 10), out);
}

TEST(durations_take_every_unit_and_join)
{
    static const struct row rows[] = {
        {"5", "5000"},
        {"5s", "5000"},
        {"5 s", "5000"},
        {"250ms", "250"},
        {"2m", "120000"},
        {"2min", "120000"},
        {"1.5h", "5400000"},
        {"1d", "86400000"},
        {".5", "500"},
        {"010", "10000"},
        {"1m30s", "90000"},
        {"1m 30s", "90000"},
        {"1d1h1m1s1ms", "90061001"},
        {"0", "0"},
        {"none", "unlimited"},
        {"NONE", "unlimited"},
    };

    expect_rows(duration, rows);
}

TEST(a_short_duration_never_rounds_to_no_limit)
{
    static const struct row rows[] = {
        {"0.0001", "1"},     {"0.1ms", "1"},       {"0.000000000000000000000000001d", "1"},
        {"1.0001s", "1001"}, {"1.00000s", "1000"},
    };

    expect_rows(duration, rows);
}

TEST(malformed_values_are_refused)
{
    static const struct row rows[] = {
        {"", REFUSED},     {"-1", REFUSED},       {"+1", REFUSED},       {"1,5", REFUSED},
        {"1e3", REFUSED},  {"0x10", REFUSED},     {"inf", REFUSED},      {"m", REFUSED},
        {".", REFUSED},    {"1.", REFUSED},       {"1.2.3", REFUSED},    {" 1", REFUSED},
        {"1 ", REFUSED},   {"1  m", REFUSED},     {"1m ", REFUSED},      {"1 2", REFUSED},
        {"1m1m", REFUSED}, {"30s1m", REFUSED},    {"5 apples", REFUSED}, {"1iB", REFUSED},
        {"1P", REFUSED},   {"nonesuch", REFUSED},
    };

    expect_rows(duration, rows);
    expect_rows(size, rows);
    expect_rows(cap, rows);
}

TEST(values_that_overflow_are_refused)
{
    static const struct row durations[] = {
        {"9223372036854775807ms", "9223372036854775807"},
        {"9223372036854775808ms", REFUSED},
        {"18446744073709551617ms", REFUSED},
        {"106751991168d", REFUSED},
        {"106751991167d24h", "refused: too long..."},
    };
    static const struct row sizes[] = {
        {"9223372036854775807", NULL},          {"9223372036854775808", REFUSED},
        {"18446744073709551615", REFUSED},      {"8388608T", REFUSED},
        {"16777217T", "refused: too large..."},
    };

    expect_rows(duration, durations);
    expect_rows(size, sizes);
}

TEST(sizes_are_powers_of_1024_in_any_case)
{
    static const struct row rows[] = {
        {"0", "0"},
        {"4000", "4000"},
        {"7B", "7"},
        {"1k", "1024"},
        {"1KB", "1024"},
        {"1kIb", "1024"},
        {"64 M", "67108864"},
        {"1.5G", "1610612736"},
        {"2TiB", "2199023255552"},
        {"None", "unlimited"},
    };

    expect_rows(size, rows);
}

TEST(a_cap_counts_bytes_or_characters)
{
    static const struct row rows[] = {
        {"4000", "4000 bytes"},    {"900chars", "900 chars"},   {"900 CHARS", "900 chars"},
        {"2Kchars", "2048 chars"}, {"none", "unlimited bytes"}, {"chars", REFUSED},
        {" chars", REFUSED},       {"9char", REFUSED},
    };

    expect_rows(cap, rows);
}

TEST(a_terminal_size_needs_both_sides)
{
    static const struct row rows[] = {
        {"132x50", NULL}, {"1X9999", "1x9999"}, {"80", REFUSED},       {"80x", REFUSED},
        {"x24", REFUSED}, {"0x24", REFUSED},    {"80x65560", REFUSED}, {"80x24x1", REFUSED},
    };

    expect_rows(pty_size, rows);
}

TEST(a_name_cannot_be_a_path_or_an_option)
{
    static const struct row rows[] = {
        {"a", NULL},
        {"9.b_c-D", NULL},
        {"", REFUSED},
        {"..", REFUSED},
        {"-x", REFUSED},
        {"_x", REFUSED},
        {"a/b", REFUSED},
        {"a b", REFUSED},
        {"pid:1", REFUSED},
        {"é", REFUSED},
        {"12345678901234567890123456789012345678901234567890123456789012345", REFUSED},
    };

    expect_rows(name, rows);
}

TEST(limits_are_described_as_people_write_them)
{
    static const struct row rows[] = {
        {"0", "0s 0"},
        {"1023", "1s23ms 1023"},
        {"1536", "1s536ms 1.5K"},
        {"90000", "1m30s 87.9K"},
        {"67108864", "18h38m28s864ms 64M"},
    };

    expect_rows(described, rows);
}
