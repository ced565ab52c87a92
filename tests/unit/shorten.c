/* The cap: on captured streams, on reports, and on live output. */
#include "unit.h"

#include "../fuzz/shorten.h"

#define TEN "0123456789"
#define FIFTY "abcdefghij" TEN TEN TEN "ABCDEFGHIJ"

/* The input is "CAP KEEP|STDOUT|STDERR", where a "c" after CAP counts characters, an "r" U+FFFD. */
static void read_trial(const char *text, struct trial *trial)
{
    struct strings parts = {0};
    char *rest;

    split(text, &parts);
    *trial = (struct trial){.cap.size = strtoull(parts.items[0], &rest, 10)};
    trial->cap.in_chars = *rest == 'c';
    trial->rule = cut_rule_for(trial->cap,
                               strstr(rest, "head")   ? KEEP_HEAD
                               : strstr(rest, "tail") ? KEEP_TAIL
                                                      : KEEP_BOTH,
                               *rest == 'r');
    for (size_t i = 0; i < STREAMS; i++)
        buf_puts(&trial->streams[i], parts.items[1 + i]);
    trial_cut(trial);
    strings_free(&parts);
}

static void shortened(const char *text, struct buf *out)
{
    struct trial trial;

    read_trial(text, &trial);
    buf_printf(out, "%s|%s", buf_text(&trial.excerpts[0].text), buf_text(&trial.excerpts[1].text));
    trial_free(&trial);
}

static void report(const char *text, struct buf *out)
{
    struct trial trial;

    read_trial(text, &trial);
    format_report(&(struct result){.status = STATUS_EXITED}, trial.captures, NULL, trial.rule, out);
    trial_free(&trial);
}

static void for_seeded_trials(void (*property)(struct trial *trial))
{
    static const char *const pieces[] = {
        "\xff", "\x80", "\xe2\x82", "\xf0\x9f", "\xed\xa0\x80", "a",    "word ",        "\n",
        "é",    "€",    "😀",        "\"",       "\\",           "\033", "\xe2\x80\xa8", NULL};
    const size_t first_valid = 5;

    for (uint64_t round = 0, seed = 1; round < 400; round++) {
        struct buf input = {0};
        struct trial trial;

        for (int i = 0; i < 4; i++)
            buf_putc(&input, (char)random_below(&seed, 256));
        add_random(&seed, pieces + (round % 2 ? first_valid : 0), 200, &input);
        trial_init(&trial, buf_span(&input));
        property(&trial);
        trial_free(&trial);
        buf_free(&input);
    }
}

TEST(keep_chooses_the_end_that_stays)
{
    static const struct row rows[] = {
        {"50 both|" FIFTY "|", FIFTY "|"},
        {"38 both|" FIFTY "|", "abcde\n[... 40 bytes omitted ...]\nFGHIJ|"},
        {"38 head|" FIFTY "|", "abcdefghij\n[... 40 bytes omitted ...]\n|"},
        {"38 tail|" FIFTY "|", "[... 40 bytes omitted ...]\nABCDEFGHIJ|"},
        {"32 head|abc\n" FIFTY "|", "abc\n[... 50 bytes omitted ...]\n|"},
    };

    expect_rows(shortened, rows);
}

TEST(a_cap_too_small_for_the_marker_keeps_text_alone)
{
    static const struct row rows[] = {
        {"0 both|a|b", "|"},
        {"4 both|" FIFTY "|", "abcd|"},
        {"4 tail|" FIFTY "|", "GHIJ|"},
        {"5 head|€€€|", "€|"},
        {"5 tail|a€€|", "€|"},
        {"2c head|😀é€|", "😀é|"},
        {"4 head|\xff\xff\xff|", "\xff\xff\xff|"},
        {"4r head|\xff\xff\xff|", "\xff|"},
    };

    expect_rows(shortened, rows);
}

TEST(a_short_stream_leaves_its_share_to_the_other)
{
    static const struct row rows[] = {
        {"10 head|" FIFTY "|xy", "abcdefgh|xy"},
        {"10 head|xy|" FIFTY, "xy|abcdefgh"},
        {"10 head|" FIFTY "|" FIFTY, "abcde|abcde"},
        {"52 both|xy|" FIFTY, "xy|" FIFTY},
    };

    expect_rows(shortened, rows);
}

TEST(a_report_has_the_streams_then_the_ending)
{
    static const struct row rows[] = {
        {"99 both||", "[exit 0]\n"},
        {"99 both|out|", "out\n[exit 0]\n"},
        {"99 both|out\n|err", "out\n[stderr]\nerr\n[exit 0]\n"},
        {"0 both|out|err", "[exit 0]\n"},
        {"13 both|out\n|", "out\n[exit 0]\n"},
        {"13 both|outs|", "out\n[exit 0]\n"},
    };

    expect_rows(report, rows);
}

TEST(a_capture_holds_memory_in_proportion_to_the_cap)
{
    struct capture capture;

    capture_init(&capture, (struct cap){4000, false});
    for (int i = 0; i < 20000; i++)
        capture_add(&capture, span_of(FIFTY));
    ck_assert_uint_eq(capture.total, 1000000);
    ck_assert_uint_lt(capture.head.room + capture.tail.bytes.room, 20000);
    capture_free(&capture);
}

TEST(events_keep_characters_whole_and_count_offsets_over_both_streams)
{
    struct buf out[STREAMS] = {{0}};
    uint64_t omitted[STREAMS];
    struct live live;

    live_init(&live, (struct cap){UNLIMITED, false}, KEEP_BOTH, true);
    live_add(&live, STREAM_OUT, span_of("a\xe2\x82"), out);
    live_add(&live, STREAM_ERR, span_of("\xff"), out);
    live_add(&live, STREAM_OUT, span_of("\xac"), out);
    live_skip(&live, 10, out);
    live_add(&live, STREAM_OUT, span_of("\xc3"), out);
    live_finish(&live, out, omitted);
    live_free(&live);
    expect_text("events", &out[STREAM_OUT],
                "{\"event\":\"stdout\",\"offset\":0,\"data\":\"a\"}\n"
                "{\"event\":\"stderr\",\"offset\":1,\"data_base64\":\"/w==\"}\n"
                "{\"event\":\"stdout\",\"offset\":2,\"data\":\"€\"}\n"
                "{\"event\":\"stdout\",\"offset\":15,\"data_base64\":\"ww==\"}\n");
}

TEST(a_capped_stream_sends_its_head_at_once_and_its_tail_at_the_end)
{
    struct buf out[STREAMS] = {{0}};
    uint64_t omitted[STREAMS];
    struct live live;

    live_init(&live, (struct cap){100, false}, KEEP_BOTH, false);
    live_add(&live, STREAM_OUT, span_of(FIFTY FIFTY FIFTY), out);
    expect_text("head", &out[STREAM_OUT], "abcd");
    live_finish(&live, out, omitted);
    live_free(&live);
    ck_assert_uint_eq(omitted[STREAM_OUT], 79);
    expect_text("tail", &out[STREAM_OUT], "\n[... 79 bytes omitted ...]\n3456789ABCDEFGHIJ" FIFTY);
}

TEST(the_cap_holds_however_it_is_counted)
{
    for_seeded_trials(cap_holds);
}

TEST(the_marker_counts_exactly_what_is_missing)
{
    for_seeded_trials(marker_is_exact);
}

TEST(how_output_arrives_changes_nothing)
{
    for_seeded_trials(chunks_and_skips_change_nothing);
}

TEST(shortened_output_is_not_shortened_again)
{
    for_seeded_trials(shortening_twice_changes_nothing);
}

TEST(a_report_fits_the_cap_as_a_whole)
{
    for_seeded_trials(report_fits);
}

TEST(a_result_is_always_one_line_of_json)
{
    for_seeded_trials(result_is_json);
}

TEST(valid_text_survives_json)
{
    for_seeded_trials(json_keeps_text);
}

TEST(the_cap_holds_for_live_output)
{
    for_seeded_trials(live_cap_holds);
}

TEST(events_are_always_json_lines)
{
    for_seeded_trials(events_are_json);
}
