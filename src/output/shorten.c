#include "output/shorten.h"

#include "base/utf8.h"

#include <inttypes.h>
#include <stdio.h>

#define MARKER "[... %" PRIu64 " bytes omitted ...]\n"

struct cut_rule cut_rule_for(struct cap cap, enum keep keep, bool replaced)
{
    enum measure bytes = replaced ? MEASURE_REPLACED : MEASURE_BYTES;

    return (struct cut_rule){
        .budget = cap.size, .measure = cap.in_chars ? MEASURE_CHARS : bytes, .keep = keep};
}

static uint64_t unit_cost(struct utf8_unit unit, enum measure measure)
{
    if (measure == MEASURE_CHARS)
        return 1;
    if (measure == MEASURE_REPLACED && unit.kind != UTF8_VALID)
        return strlen(UTF8_REPLACEMENT);
    return unit.len;
}

size_t shorten_fit(struct span text, enum measure measure, uint64_t *budget)
{
    size_t at = 0;

    while (at<text.len && * budget> 0) {
        /* ASCII costs one by every measure, and is most of what there is. */
        if ((unsigned char)text.data[at] < 0x80) {
            --*budget;
            at++;
            continue;
        }
        struct utf8_unit unit = utf8_first(text.data + at, text.len - at);
        uint64_t cost = unit_cost(unit, measure);

        if (cost > *budget)
            break;
        *budget -= cost;
        at += unit.len;
    }
    return at;
}

static uint64_t text_cost(struct span text, enum measure measure)
{
    uint64_t left = UNLIMITED;

    if (measure == MEASURE_BYTES)
        return text.len;
    shorten_fit(text, measure, &left);
    return UNLIMITED - left;
}

/* What the whole stream costs, or UNLIMITED if it is too long to fit any share of the cap. */
static uint64_t stream_cost(const struct capture *capture, enum measure measure)
{
    if (capture->total > capture->head.len)
        return UNLIMITED;
    return text_cost(buf_span(&capture->head), measure);
}

/* The longest end of the stream that fits the budget. */
static void fit_tail(const struct capture *capture, enum measure measure, uint64_t budget,
                     struct buf *tail)
{
    uint64_t longest = MIN(budget, capture->total) * (measure == MEASURE_CHARS ? UTF8_LONGEST : 1);

    /* The spare bytes show where the first character begins. */
    capture_last(capture, MIN(capture->tail.limit, longest + 2 * UTF8_LONGEST), tail);
    size_t at = tail->len < capture->total ? utf8_continuation(buf_span(tail)) : 0;
    uint64_t cost = text_cost((struct span){buf_text(tail) + at, tail->len - at}, measure);

    while (cost > budget) {
        struct utf8_unit unit = utf8_first(tail->data + at, tail->len - at);

        cost -= unit_cost(unit, measure);
        at += unit.len;
    }
    buf_drop(tail, at);
}

static void prepend(struct buf *text, struct span bytes)
{
    buf_reserve(text, bytes.len);
    memmove(text->data + bytes.len, text->data, text->len);
    memcpy(text->data, bytes.data, bytes.len);
    buf_commit(text, bytes.len);
}

/* The excerpt is built from its end, so that no second copy of a large tail is held. */
static void cut(const struct capture *capture, struct cut_rule rule, bool mid_line,
                struct excerpt *excerpt)
{
    uint64_t marker_cost = 1 + (uint64_t)snprintf(NULL, 0, MARKER, capture->total);
    bool marked = rule.budget >= marker_cost;
    AUTO_BUF struct buf marker = {0};
    uint64_t for_tail = 0;

    /* Without a marker between them, two ends would read as text that was never written. */
    if (marked)
        rule.budget -= marker_cost;
    else if (rule.keep == KEEP_BOTH)
        rule.keep = KEEP_HEAD;

    if (rule.keep != KEEP_HEAD)
        for_tail = rule.keep == KEEP_BOTH ? rule.budget / 2 : rule.budget;
    uint64_t for_head = rule.budget - for_tail;

    excerpt->head_len = shorten_fit(buf_span(&capture->head), rule.measure, &for_head);
    if (rule.keep != KEEP_HEAD)
        fit_tail(capture, rule.measure, for_tail + for_head, &excerpt->text);
    excerpt->omitted = capture->total - excerpt->head_len - excerpt->text.len;

    if (excerpt->head_len > 0)
        mid_line = capture->head.data[excerpt->head_len - 1] != '\n';
    if (marked)
        buf_printf(&marker, "%s" MARKER, mid_line ? "\n" : "", excerpt->omitted);
    excerpt->marker_len = marker.len;
    prepend(&excerpt->text, buf_span(&marker));
    prepend(&excerpt->text, (struct span){buf_text(&capture->head), excerpt->head_len});
}

bool shorten(const struct capture captures[STREAMS], const struct cut_rule *rule,
             struct excerpt excerpts[STREAMS])
{
    uint64_t needs[STREAMS], shares[STREAMS], half = rule->budget / 2;

    for (size_t i = 0; i < STREAMS; i++)
        needs[i] = stream_cost(&captures[i], rule->measure);
    shares[STREAM_OUT] = MIN(needs[STREAM_OUT], rule->budget - MIN(needs[STREAM_ERR], half));
    shares[STREAM_ERR] = rule->budget - shares[STREAM_OUT];

    for (size_t i = 0; i < STREAMS; i++) {
        struct cut_rule share = *rule;

        share.budget = shares[i];
        excerpts[i] = (struct excerpt){.head_len = captures[i].head.len};
        if (needs[i] <= shares[i])
            buf_add(&excerpts[i].text, captures[i].head.data, captures[i].head.len);
        else
            cut(&captures[i], share, rule->mid_line[i], &excerpts[i]);
    }
    return excerpts[STREAM_OUT].omitted || excerpts[STREAM_ERR].omitted;
}

void excerpts_free(struct excerpt excerpts[STREAMS])
{
    for (size_t i = 0; i < STREAMS; i++)
        buf_free(&excerpts[i].text);
}
