#include "output/format.h"

#include "base/signame.h"
#include "base/utf8.h"

#define RESULT_VERSION 1
#define STDERR_HEADING "[stderr]\n"

static void add_changes(const struct changes *changes, struct buf *out)
{
    static const char *const names[] = {
        [CHANGE_ADDED] = "added", [CHANGE_MODIFIED] = "modified", [CHANGE_DELETED] = "deleted"};

    json_open(out, "changes", '[');
    for (size_t i = 0; i < changes->entries.count; i++) {
        const char *entry = changes->entries.items[i];

        json_open(out, NULL, '{');
        json_text(out, "path", entry + 1);
        json_text(out, "change", names[(unsigned char)*entry]);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_bool(out, "changes_truncated", changes->truncated);
}

static void add_blocked(const struct blocked *blocked, struct buf *out)
{
    json_open(out, "blocked", '[');
    for (size_t i = 0; i < blocked->count; i++) {
        const struct block *block = &blocked->items[i];

        json_open(out, NULL, '{');
        json_text(out, "action", block_action_name(block->action));
        json_text(out, "target", block->target);
        json_text(out, "reason", block->reason);
        json_number(out, "count", block->count);
        if (block->allow.count > 0)
            json_texts(out, "allow", &block->allow);
        else
            json_text(out, "allow", NULL);
        json_text(out, "caution", block->caution);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_bool(out, "blocked_truncated", blocked->truncated);
}

void format_json_ending(const struct result *result, struct buf *out)
{
    char name[SIGNAL_NAME_SIZE];

    json_text(out, "status", status_name(result->status));
    if (result->status == STATUS_EXITED)
        json_number(out, "exit_code", (uint64_t)result->code);
    else
        json_text(out, "exit_code", NULL);
    json_text(out, "signal",
              result->status == STATUS_SIGNALED ? signal_name(result->code, name) : NULL);
}

void format_json(const struct result *result, const struct span texts[STREAMS], bool as_event,
                 const struct json_drain *drain, struct buf *out)
{
    AUTO_STRINGS struct strings degraded = {0};

    degraded_names(result->degraded, &degraded);
    json_open(out, NULL, '{');
    if (as_event)
        json_text(out, "event", "exit");
    json_number(out, "version", RESULT_VERSION);
    format_json_ending(result, out);
    json_bool(out, "timed_out", result->status == STATUS_TIMEOUT);
    json_bool(out, "truncated", result->truncated);
    json_date(out, "started_at", result->started_at);
    json_long_bytes(out, "stdout", texts[STREAM_OUT], drain);
    json_long_bytes(out, "stderr", texts[STREAM_ERR], drain);
    json_number(out, "stdout_bytes", result->bytes[STREAM_OUT]);
    json_number(out, "stderr_bytes", result->bytes[STREAM_ERR]);
    json_number(out, "wall_ms", result->wall_ms);
    json_number(out, "cpu_ms", result->cpu_ms);
    json_number(out, "peak_memory_bytes", result->peak_memory);
    json_text(out, "memory_enforcer", enforcer_name(result->enforcer));
    json_text(out, "error", result->error);
    json_texts(out, "degraded", &degraded);
    json_text(out, "policy_digest", result->digest);
    json_texts(out, "denied_hosts", &result->denied_hosts);
    add_changes(&result->changes, out);
    json_texts(out, "hints", &result->hints);
    add_blocked(&result->blocked, out);
    json_finish(out, '}');
}

/* The streams, each ending in a newline, with the heading between them. */
static void add_streams(const struct capture captures[STREAMS], const struct cut_rule *rule,
                        struct buf *out)
{
    struct excerpt excerpts[STREAMS];

    shorten(captures, rule, excerpts);
    for (size_t i = 0; i < STREAMS; i++) {
        const struct buf *text = &excerpts[i].text;

        if (text->len == 0)
            continue;
        if (i == STREAM_ERR)
            buf_puts(out, STDERR_HEADING);
        buf_add(out, text->data, text->len);
        if (text->data[text->len - 1] != '\n')
            buf_putc(out, '\n');
    }
    excerpts_free(excerpts);
}

/* With as many rows as fit, or not at all. Returns what it has cost. */
static uint64_t add_explanation(const struct explanation *explanation, enum measure measure,
                                uint64_t room, struct buf *out)
{
    for (size_t rows = EXPLANATION_ROWS + 1; rows-- > 0;) {
        AUTO_BUF struct buf text = {0};
        uint64_t left = room;

        explanation_text(explanation, rows, &text);
        if (shorten_fit(buf_span(&text), measure, &left) == text.len) {
            buf_add(out, text.data, text.len);
            return room - left;
        }
    }
    return 0;
}

void format_report(const struct result *result, const struct capture captures[STREAMS],
                   const struct explanation *explanation, struct cut_rule rule, struct buf *out)
{
    AUTO_BUF struct buf table = {0};
    AUTO_BUF struct buf last = {0};

    buf_putc(&last, '[');
    result_describe(result, &last);
    buf_puts(&last, "]\n");

    uint64_t room = rule.budget - MIN(rule.budget, last.len);
    uint64_t printed = captures[STREAM_OUT].total + captures[STREAM_ERR].total;

    /* The table may use half, and what the output does not need. */
    if (explanation)
        room -= add_explanation(explanation, rule.measure,
                                room - MIN(room / 2, printed + sizeof(STDERR_HEADING) + 1), &table);
    rule.budget = room;
    if (captures[STREAM_ERR].total > 0)
        rule.budget -= MIN(rule.budget, strlen(STDERR_HEADING));

    /* A stream may need a newline added, depending on where it is cut: shrink until all fits. */
    for (;; rule.budget--) {
        AUTO_BUF struct buf body = {0};
        uint64_t left = room;

        add_streams(captures, &rule, &body);
        if (shorten_fit(buf_span(&body), rule.measure, &left) == body.len) {
            buf_add(out, body.data, body.len);
            buf_puts(out, buf_text(&table));
            buf_add(out, last.data, last.len);
            return;
        }
    }
}

void format_note(const char *message, struct buf *out)
{
    buf_puts(out, "sbxrun: ");
    utf8_add_printable(out, message);
    buf_putc(out, '\n');
}
