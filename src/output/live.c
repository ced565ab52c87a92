#include "output/live.h"

#include "base/utf8.h"
#include "output/json.h"

void live_init(struct live *live, struct cap cap, enum keep keep, bool as_json)
{
    /* What has gone out cannot be taken back, so the head leaves room for both markers. */
    uint64_t most = cap.size - MIN(cap.size, (uint64_t)STREAMS * MARKER_LONGEST);

    *live = (struct live){.as_json = as_json, .rule = cut_rule_for(cap, keep, false)};
    if (keep != KEEP_TAIL)
        live->head_budget = keep == KEEP_BOTH ? most / 2 : most;
    for (size_t i = 0; i < STREAMS; i++)
        capture_init(&live->rest[i], cap);
}

bool live_is_verbatim(const struct live *live)
{
    return !live->as_json && live->rule.budget == UNLIMITED;
}

/* `omitted` is not 0 for a marker, which stands for that many bytes. */
static void emit(struct live *live, enum stream stream, struct span bytes, uint64_t omitted,
                 struct buf out[STREAMS])
{
    static const char *const events[] = {[STREAM_OUT] = "stdout", [STREAM_ERR] = "stderr"};
    struct buf *line = &out[STREAM_OUT];

    if (bytes.len > 0 && !live->as_json) {
        buf_add(&out[stream], bytes.data, bytes.len);
    } else if (bytes.len > 0) {
        json_open(line, NULL, '{');
        json_text(line, "event", live->from_pty ? "pty" : events[stream]);
        json_number(line, "offset", live->offset);
        if (utf8_is_valid(bytes)) {
            json_bytes(line, "data", bytes);
        } else {
            json_open(line, "data_base64", '"');
            buf_base64(line, bytes);
            json_close(line, '"');
        }
        if (omitted)
            json_number(line, "omitted", omitted);
        json_finish(line, '}');
    }
    live->offset += omitted ? omitted : bytes.len;
}

/* Emits as much of `bytes` as the head's budget allows, and captures the rest. */
static void pass(struct live *live, enum stream stream, struct span bytes, struct buf out[STREAMS])
{
    size_t len = bytes.len;

    if (live->rule.budget != UNLIMITED) {
        uint64_t before = live->head_budget;

        len = live->head_over ? 0 : shorten_fit(bytes, live->rule.measure, &live->head_budget);
        live->rule.budget -= before - live->head_budget;
        live->head_over |= len < bytes.len;
        capture_add(&live->rest[stream], (struct span){bytes.data + len, bytes.len - len});
    }
    if (len > 0)
        live->rule.mid_line[stream] = bytes.data[len - 1] != '\n';
    emit(live, stream, (struct span){bytes.data, len}, 0, out);
}

void live_add(struct live *live, enum stream stream, struct span bytes, struct buf out[STREAMS])
{
    struct buf *held = &live->unfinished[stream];

    buf_add(held, bytes.data, bytes.len);
    size_t whole = held->len - (live_is_verbatim(live) ? 0 : utf8_unfinished(buf_span(held)));
    pass(live, stream, (struct span){buf_text(held), whole}, out);
    buf_drop(held, whole);
}

static void pass_unfinished(struct live *live, struct buf out[STREAMS])
{
    for (enum stream stream = STREAM_OUT; stream < STREAMS; stream++) {
        pass(live, stream, buf_span(&live->unfinished[stream]), out);
        buf_truncate(&live->unfinished[stream], 0);
    }
}

void live_skip(struct live *live, uint64_t len, struct buf out[STREAMS])
{
    pass_unfinished(live, out);
    live->offset += len;
}

void live_finish(struct live *live, struct buf out[STREAMS], uint64_t omitted[STREAMS])
{
    struct excerpt excerpts[STREAMS];

    pass_unfinished(live, out);
    if (live->rule.keep == KEEP_BOTH && (live->rule.budget > (uint64_t)STREAMS * MARKER_LONGEST))
        live->rule.keep = KEEP_TAIL;
    shorten(live->rest, &live->rule, excerpts);
    for (enum stream stream = STREAM_OUT; stream < STREAMS; stream++) {
        const struct excerpt *excerpt = &excerpts[stream];
        const char *text = buf_text(&excerpt->text);
        size_t tail_at = excerpt->head_len + excerpt->marker_len;

        emit(live, stream, (struct span){text, excerpt->head_len}, 0, out);
        emit(live, stream, (struct span){text + excerpt->head_len, excerpt->marker_len},
             excerpt->omitted, out);
        emit(live, stream, (struct span){text + tail_at, excerpt->text.len - tail_at}, 0, out);
        omitted[stream] = excerpt->omitted;
    }
    excerpts_free(excerpts);
}

void live_free(struct live *live)
{
    for (size_t i = 0; i < STREAMS; i++) {
        buf_free(&live->unfinished[i]);
        capture_free(&live->rest[i]);
    }
}
