/* Properties of the cap, in every format. */
#ifndef TESTS_FUZZ_SHORTEN_H
#define TESTS_FUZZ_SHORTEN_H

#include "validate.h"

#include "base/utf8.h"
#include "output/format.h"
#include "output/json.h"
#include "output/live.h"

#include <inttypes.h>

/* What a command wrote, and how it is to be cut. */
struct trial {
    struct cap cap;
    struct cut_rule rule;
    uint64_t seed;
    struct buf streams[STREAMS];
    struct capture captures[STREAMS];
    struct excerpt excerpts[STREAMS];
    bool truncated;
};

static inline void trial_cut(struct trial *trial)
{
    for (size_t i = 0; i < STREAMS; i++) {
        capture_init(&trial->captures[i], trial->cap);
        capture_add(&trial->captures[i], buf_span(&trial->streams[i]));
    }
    trial->truncated = shorten(trial->captures, &trial->rule, trial->excerpts);
}

/* Four bytes choose the cap and the rule. The rest is split into the streams, perhaps repeated. */
static inline void trial_init(struct trial *trial, struct span input)
{
    unsigned flags = take_byte(&input), size = take_byte(&input), split = take_byte(&input);

    *trial = (struct trial){.cap = {flags & 1 ? size * 23 : size, flags & 2}};
    trial->seed = take_byte(&input);
    trial->rule = cut_rule_for(trial->cap, (enum keep)(trial->seed % 3), flags & 4);
    for (size_t i = 0; i < STREAMS; i++) {
        struct span part = take_bytes(&input, i == 0 ? input.len * split / 255 : input.len);
        size_t copies = (flags >> (3 + 2 * i) & 3) == 3 ? 1 + 14000 / (part.len + 10) : 1;

        while (copies-- > 0)
            buf_add(&trial->streams[i], part.data, part.len);
    }
    trial_cut(trial);
}

static inline void trial_free(struct trial *trial)
{
    excerpts_free(trial->excerpts);
    for (size_t i = 0; i < STREAMS; i++) {
        buf_free(&trial->streams[i]);
        capture_free(&trial->captures[i]);
    }
}

/* What a reader of the JSON result would find the text to cost. */
static inline uint64_t cost_of(struct span text, enum measure measure)
{
    struct buf json = {0}, read = {0};
    uint64_t cost = 0;

    if (measure == MEASURE_BYTES)
        return text.len;
    json_bytes(&json, NULL, text);
    const char *at = buf_text(&json);

    REQUIRE(read_string(&at, &read));
    for (size_t i = 0; i < read.len; i++)
        cost += measure == MEASURE_REPLACED || (read.data[i] & 0xc0) != 0x80;
    buf_free(&json);
    buf_free(&read);
    return cost;
}

static inline void cap_holds(struct trial *trial)
{
    uint64_t kept = 0, written = 0;

    for (size_t i = 0; i < STREAMS; i++) {
        uint64_t cost = cost_of(buf_span(&trial->streams[i]), trial->rule.measure);

        kept += cost_of(buf_span(&trial->excerpts[i].text), trial->rule.measure);
        written += cost;
        if (cost <= trial->cap.size / 2)
            REQUIRE(same_bufs(&trial->excerpts[i].text, &trial->streams[i]));
    }
    REQUIRE(kept <= trial->cap.size);
    REQUIRE(trial->truncated == (written > trial->cap.size));
    /* Only characters that straddle a cut, and room held for markers, may go unused. */
    REQUIRE(!trial->truncated || kept + 24 >= trial->cap.size);
}

static inline void marker_is_exact(struct trial *trial)
{
    for (size_t i = 0; i < STREAMS; i++) {
        const struct excerpt *excerpt = &trial->excerpts[i];
        struct span whole = buf_span(&trial->streams[i]), rest = whole;
        struct span tail = buf_span(&excerpt->text), head = take_bytes(&tail, excerpt->head_len);
        struct span marker = take_bytes(&tail, excerpt->marker_len);
        char line[MARKER_LONGEST + 1];

        REQUIRE(same(head, take_bytes(&rest, head.len)));
        REQUIRE(take_bytes(&rest, excerpt->omitted).len == excerpt->omitted);
        REQUIRE(same(tail, rest));
        snprintf(line, sizeof(line), "%s[... %" PRIu64 " bytes omitted ...]\n",
                 head.len > 0 && head.data[head.len - 1] != '\n' ? "\n" : "", excerpt->omitted);
        if (marker.len > 0)
            REQUIRE(excerpt->omitted > 0 && same(marker, span_of(line)));
        else if (excerpt->omitted > 0)
            REQUIRE(trial->cap.size / 2 < MARKER_LONGEST && (head.len == 0 || tail.len == 0));
        REQUIRE(trial->rule.keep != KEEP_HEAD || tail.len == 0);
        REQUIRE(trial->rule.keep != KEEP_TAIL || head.len == 0 || excerpt->omitted == 0);
        REQUIRE(!is_utf8(whole) || (is_utf8(head) && is_utf8(tail)));
    }
}

static inline void chunks_and_skips_change_nothing(struct trial *trial)
{
    struct capture captures[STREAMS];
    struct excerpt excerpts[STREAMS];

    for (size_t i = 0; i < STREAMS; i++) {
        capture_init(&captures[i], trial->cap);
        for (struct span rest = buf_span(&trial->streams[i]); rest.len > 0;) {
            struct span chunk = take_chunk(&rest, &trial->seed);
            size_t tail = captures[i].tail.limit;
            size_t needless = captures[i].head.len == tail ? chunk.len - MIN(chunk.len, tail) : 0;
            size_t skipped = random_below(&trial->seed, needless + 1);

            capture_skip(&captures[i], take_bytes(&chunk, skipped).len);
            capture_add(&captures[i], chunk);
        }
    }
    shorten(captures, &trial->rule, excerpts);
    for (size_t i = 0; i < STREAMS; i++) {
        REQUIRE(same_bufs(&excerpts[i].text, &trial->excerpts[i].text));
        capture_free(&captures[i]);
    }
    excerpts_free(excerpts);
}

static inline void shortening_twice_changes_nothing(struct trial *trial)
{
    struct trial again = {.cap = trial->cap, .rule = trial->rule};

    for (size_t i = 0; i < STREAMS; i++)
        buf_add(&again.streams[i], trial->excerpts[i].text.data, trial->excerpts[i].text.len);
    trial_cut(&again);
    for (size_t i = 0; i < STREAMS; i++)
        REQUIRE(same_bufs(&again.excerpts[i].text, &trial->excerpts[i].text));
    trial_free(&again);
}

static inline void report_fits(struct trial *trial)
{
    const struct result result = {.status = STATUS_TIMEOUT, .limit = 5000};
    const struct span last = span_of("[timed out after 5s]\n");
    struct buf report = {0};

    format_report(&result, trial->captures, NULL, trial->rule, &report);
    struct span rest = buf_span(&report), body = take_bytes(&rest, report.len - last.len);

    REQUIRE(same(rest, last));
    REQUIRE(body.len == 0 || body.data[body.len - 1] == '\n');
    REQUIRE(cost_of(buf_span(&report), trial->rule.measure) <= MAX(trial->cap.size, last.len));
    buf_free(&report);
}

static inline void result_is_json(struct trial *trial)
{
    struct result result = {.started_at = trial->seed << 32};
    struct span texts[STREAMS];
    struct buf line = {0};

    result_fail(&result, EXIT_OWN_FAILURE, buf_text(&trial->excerpts[STREAM_ERR].text));
    strings_add_all(&result.hints, result.error, "");
    for (size_t i = 0; i < STREAMS; i++)
        texts[i] = buf_span(&trial->excerpts[i].text);
    format_json(&result, texts, trial->seed & 1, NULL, &line);
    REQUIRE(json_lines(&line) == 1);
    strings_free(&result.hints);
    result_free(&result);
    buf_free(&line);
}

static inline void json_keeps_text(struct trial *trial)
{
    struct span text = buf_span(&trial->excerpts[STREAM_OUT].text);
    struct buf json = {0}, read = {0};

    json_bytes(&json, NULL, text);
    const char *at = buf_text(&json);

    REQUIRE(read_string(&at, &read) && !*at && is_utf8(buf_span(&read)));
    REQUIRE(same(buf_span(&read), text) == is_utf8(text));
    REQUIRE(utf8_is_valid(text) == is_utf8(text));
    buf_free(&json);
    buf_free(&read);
}

static inline void run_live(struct trial *trial, bool as_json, struct buf out[STREAMS],
                            uint64_t omitted[STREAMS])
{
    struct span rest[STREAMS] = {buf_span(&trial->streams[0]), buf_span(&trial->streams[1])};
    struct live live;

    live_init(&live, trial->cap, trial->rule.keep, as_json);
    while (rest[0].len + rest[1].len > 0) {
        enum stream stream = (enum stream)random_below(&trial->seed, STREAMS);

        live_add(&live, stream, take_chunk(&rest[stream], &trial->seed), out);
    }
    live_finish(&live, out, omitted);
    REQUIRE(live.offset == trial->streams[0].len + trial->streams[1].len);
    live_free(&live);
}

static inline void live_cap_holds(struct trial *trial)
{
    enum measure measure = trial->cap.in_chars ? MEASURE_CHARS : MEASURE_BYTES;
    uint64_t omitted[STREAMS], kept = 0, written = 0;
    struct buf out[STREAMS] = {{0}};

    run_live(trial, false, out, omitted);
    for (size_t i = 0; i < STREAMS; i++) {
        kept += cost_of(buf_span(&out[i]), measure);
        written += cost_of(buf_span(&trial->streams[i]), measure);
        REQUIRE(omitted[i] > 0 || same_bufs(&out[i], &trial->streams[i]));
        REQUIRE(!is_utf8(buf_span(&trial->streams[i])) || is_utf8(buf_span(&out[i])));
        buf_free(&out[i]);
    }
    REQUIRE(kept <= trial->cap.size);
    REQUIRE((omitted[0] + omitted[1] > 0) == (written > trial->cap.size));
}

static inline void events_are_json(struct trial *trial)
{
    struct buf out[STREAMS] = {{0}};
    uint64_t omitted[STREAMS];

    run_live(trial, true, out, omitted);
    REQUIRE(json_lines(&out[STREAM_OUT]) >= 0 && out[STREAM_ERR].len == 0);
    if (is_utf8(buf_span(&trial->streams[0])) && is_utf8(buf_span(&trial->streams[1])))
        REQUIRE(!strstr(buf_text(&out[STREAM_OUT]), "\"data_base64\":\""));
    buf_free(&out[STREAM_OUT]);
}

#endif
