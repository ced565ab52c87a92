#include "client/presenter.h"

#include "client/same_file.h"
#include "output/hints.h"

#include <inttypes.h>
#include <signal.h>

#define MOST_BACKLOG (64 * KIB)

void presenter_init(struct presenter *presenter, const struct policy *policy)
{
    const struct cap nothing = {0};
    bool is_pipe =
        policy->format == FORMAT_PLAIN && policy->max_output.size == UNLIMITED && !policy->quiet;
    bool is_live =
        (policy->stream || policy->interactive || is_pipe) && policy->call.action != ACTION_WAIT;

    *presenter = (struct presenter){
        .policy = policy, .is_live = is_live, .changes.asked = policy->save_changes};
    writer_init(&presenter->writer, policy->interactive);
    savefile_init(&presenter->saved, "--save-output", policy->save_output);
    savefile_init(&presenter->result, "--result", policy->result);
    /* Live output is captured only as far as the hints need it, unless --result is to hold it. */
    captures_init(&presenter->captures, is_live && !policy->result ? nothing : policy->max_output,
                  policy_cleaning(policy));
    live_init(&presenter->live, policy->max_output, policy->keep, policy->format == FORMAT_JSON);
    presenter->live.from_pty = policy->pty;
    if (!is_live && !policy->quiet)
        statusline_start(&presenter->statusline);
}

bool presenter_open(struct presenter *presenter, const struct caller *caller,
                    const struct strings *writable, struct error *err)
{
    const struct policy *policy = presenter->policy;

    /* The result comes first, so that it can hold any later refusal. */
    if (!same_file_as_policy(caller, &policy->call, policy->result) &&
        !savefile_open(&presenter->result, caller, writable, err))
        return false;
    if (!same_file_refuse(policy, caller, err))
        return false;
    if (!save_check(&presenter->changes, caller, writable, err))
        return false;
    if (!savefile_open(&presenter->saved, caller, writable, err))
        return false;
    if (!savefile_start_worker(&presenter->saved, err))
        return false;
    /* Output that is not live is written once the job is over, when waiting does no harm. */
    return !presenter->is_live || writer_start_workers(&presenter->writer, err);
}

bool presenter_shows_json(const struct presenter *presenter)
{
    return presenter->policy->format == FORMAT_JSON || presenter->policy->result;
}

bool presenter_needs_ends_only(const struct presenter *presenter)
{
    return !presenter->is_live && !presenter->saved.path &&
           presenter->captures.cleaning == CLEANING_NONE;
}

static void print_events(struct presenter *presenter)
{
    for (enum stream stream = STREAM_OUT; stream < STREAMS; stream++) {
        writer_output(&presenter->writer, stream, buf_span(&presenter->events[stream]));
        buf_truncate(&presenter->events[stream], 0);
    }
}

static void pass_on(struct presenter *presenter, enum stream stream, struct span bytes)
{
    if (presenter->is_live && live_is_verbatim(&presenter->live)) {
        writer_output(&presenter->writer, stream, bytes);
    } else if (presenter->is_live) {
        live_add(&presenter->live, stream, bytes, presenter->events);
        print_events(presenter);
    }
}

void presenter_add(struct presenter *presenter, enum stream stream, struct span bytes)
{
    if (bytes.len == 0)
        return;
    presenter->latest = stream;
    savefile_write(&presenter->saved, bytes);
    pass_on(presenter, stream, captures_add(&presenter->captures, stream, bytes));
}

void presenter_skip(struct presenter *presenter, enum stream stream, uint64_t len)
{
    if (!presenter->is_live) {
        capture_skip(&presenter->captures.streams[stream], len);
        return;
    }
    live_skip(&presenter->live, len, presenter->events);
    print_events(presenter);
    presenter->lost_some = true;
    writer_note(&presenter->writer,
                "%" PRIu64
                " bytes are no longer in the job's scrollback; keep more with --scrollback",
                len);
}

void presenter_watch(const struct presenter *presenter, struct loop *loop)
{
    writer_watch(&presenter->writer, loop);
    savefile_watch(&presenter->saved, loop);
    statusline_watch(&presenter->statusline, loop);
}

void presenter_step(struct presenter *presenter, const struct loop *loop, uint64_t memory)
{
    const struct capture *captures = presenter->captures.streams;

    writer_step(&presenter->writer, loop);
    savefile_step(&presenter->saved, loop);
    statusline_step(&presenter->statusline, &presenter->writer, memory,
                    captures[STREAM_OUT].total + captures[STREAM_ERR].total,
                    &captures[presenter->latest]);
}

bool presenter_is_behind(const struct presenter *presenter)
{
    return writer_backlog(&presenter->writer) >= MOST_BACKLOG ||
           file_worker_backlog(presenter->saved.worker) >= MOST_BACKLOG;
}

static bool tells_of_discarding(struct presenter *presenter)
{
    const struct policy *policy = presenter->policy;

    return !policy->call.in && !policy->save_changes && policy->format != FORMAT_JSON &&
           writer_end(&presenter->writer, STREAM_ERR)->is_terminal;
}

void presenter_take_changes(struct presenter *presenter, const struct overlays *overlays,
                            struct result *result)
{
    struct error err;

    if (presenter_shows_json(presenter) || tells_of_discarding(presenter))
        changes_list(overlays, &result->changes);
    if (!save_changes(&presenter->changes, overlays, &err)) {
        strings_add(&presenter->troubles, err.text);
        presenter->failed = true;
    }
}

static void commit(struct presenter *presenter, struct savefile *file)
{
    struct error err;

    if (!savefile_commit(file, &err)) {
        strings_add(&presenter->troubles, err.text);
        presenter->failed = true;
    }
}

/* As an event, the result comes without the text, which the events before it gave. */
static void write_json(const struct presenter *presenter, struct result result, bool as_event,
                       struct json_drain drain)
{
    const struct cut_rule rule =
        cut_rule_for(presenter->policy->max_output, presenter->policy->keep, true);
    struct excerpt excerpts[STREAMS] = {0};
    struct span texts[STREAMS];
    AUTO_BUF struct buf rest = {0};

    if (!as_event)
        result.truncated =
            shorten(presenter->captures.streams, &rule, excerpts) || presenter->lost_some;
    for (size_t i = 0; i < STREAMS; i++)
        texts[i] = buf_span(&excerpts[i].text);
    if (!result.error && presenter->troubles.count > 0)
        result.error = presenter->troubles.items[0];
    format_json(&result, texts, as_event, &drain, &rest);
    drain.take(drain.context, buf_span(&rest));
    excerpts_free(excerpts);
}

static void save_json(void *file, struct span text)
{
    savefile_write(file, text);
}

/* JSON holds no control character, so it needs no filter. */
static void print_json(void *writer, struct span text)
{
    writer_flush(writer);
    writer_write(writer, STREAM_OUT, text);
}

static void print_streams(struct presenter *presenter, uint64_t omitted[STREAMS])
{
    const struct cut_rule rule =
        cut_rule_for(presenter->policy->max_output, presenter->policy->keep, false);
    struct excerpt excerpts[STREAMS];

    shorten(presenter->captures.streams, &rule, excerpts);
    for (enum stream stream = STREAM_OUT; stream < STREAMS; stream++) {
        writer_output(&presenter->writer, stream, buf_span(&excerpts[stream].text));
        omitted[stream] = excerpts[stream].omitted;
    }
    excerpts_free(excerpts);
}

/* Whether an ending that is not a limit's gets a line, beside the exit status. */
static bool tells_ending(struct presenter *presenter, const struct result *result)
{
    struct writer *writer = &presenter->writer;

    if (result_succeeded(result) || result->error)
        return false;
    /* As in a shell, these two go unsaid: whoever closed the pipe or pressed the key knows. */
    if (result->status == STATUS_SIGNALED && result->code != SIGPIPE && result->code != SIGINT)
        return true;
    /* Under --quiet, printing something is how a failure is told, as to cron. */
    if (presenter->policy->quiet)
        return true;
    return writer_end(writer, STREAM_ERR)->is_terminal && !writer->unfiltered;
}

static bool may_have_been_blocked(const struct result *result)
{
    if (result->blocked.watched || result->hints.count > 0 || result->error)
        return false;
    if (result->status == STATUS_SIGNALED)
        return result->code != SIGPIPE && result->code != SIGINT;
    return !result_succeeded(result) && result->status != STATUS_CANCELLED;
}

static void print_plain_notes(struct presenter *presenter, const struct result *result,
                              uint64_t omitted)
{
    struct writer *writer = &presenter->writer;
    AUTO_BUF struct buf ending = {0};

    result_describe(result, &ending);
    if (omitted > 0 && !writer->same_file)
        writer_note(writer, "%" PRIu64 " bytes of stdout were left out; %s", omitted,
                    presenter->policy->call.action == ACTION_WAIT
                        ? "give --spawn a larger --max-output, up to 16M, or use --attach"
                        : "keep all with --max-output none");
    if (result_limit_option(result))
        writer_note(writer, "%s; the limit is set with %s", buf_text(&ending),
                    result_limit_option(result));
    else if (tells_ending(presenter, result))
        writer_note(writer, "%s", buf_text(&ending));
    /* The table of --explain says the rest. */
    for (size_t i = 0; i < (result->blocked.watched ? presenter->guesses : result->hints.count);
         i++)
        writer_note(writer, "%s", result->hints.items[i]);
    if (may_have_been_blocked(result) && writer_end(writer, STREAM_ERR)->is_terminal &&
        !writer->unfiltered)
        writer_note(writer, "to see what the sandbox blocked, run it again with --explain");
}

static struct explanation explanation_of(const struct presenter *presenter,
                                         const struct result *result)
{
    return (struct explanation){&result->blocked, &presenter->advisory.unpassed,
                                presenter->policy->call.in != NULL};
}

static void print_explanation(struct presenter *presenter, const struct result *result)
{
    const struct explanation explanation = explanation_of(presenter, result);
    AUTO_BUF struct buf text = {0};

    if (writer_end(&presenter->writer, STREAM_ERR)->mid_line)
        buf_putc(&text, '\n');
    explanation_text(&explanation, EXPLANATION_ROWS, &text);
    writer_write(&presenter->writer, STREAM_ERR, buf_span(&text));
}

/* sbxrun's own failure has left nothing to explain, but a program that is not found may have. */
static bool is_explained(const struct result *result)
{
    return result->blocked.watched && (result->status != STATUS_ERROR || result->blocked.count > 0);
}

static void print_result(struct presenter *presenter, const struct result *result,
                         uint64_t omitted[STREAMS])
{
    const struct policy *policy = presenter->policy;
    const struct explanation explanation = explanation_of(presenter, result);
    size_t discarded = result->changes.entries.count;
    AUTO_BUF struct buf text = {0};

    if (policy->format == FORMAT_JSON)
        write_json(presenter, *result, presenter->is_live,
                   (struct json_drain){print_json, &presenter->writer});
    else if (policy->format == FORMAT_REPORT)
        format_report(result, presenter->captures.streams,
                      is_explained(result) ? &explanation : NULL,
                      cut_rule_for(policy->max_output, policy->keep, false), &text);
    else if (!presenter->is_live)
        print_streams(presenter, omitted);
    writer_output(&presenter->writer, STREAM_OUT, buf_span(&text));
    writer_end_output(&presenter->writer);
    if (discarded > 0 && tells_of_discarding(presenter))
        writer_note(&presenter->writer,
                    "%s%zu %s thrown away; keep changes with --save-changes DIR",
                    result->changes.truncated ? "over " : "", discarded,
                    discarded == 1 ? "change was" : "changes were");
    if (policy->format == FORMAT_PLAIN)
        print_plain_notes(presenter, result, omitted[STREAM_OUT]);
    if (policy->format != FORMAT_JSON && result->error)
        writer_note(&presenter->writer, "%s", result->error);
}

void presenter_finish(struct presenter *presenter, struct result *result)
{
    uint64_t omitted[STREAMS] = {0};

    statusline_erase(&presenter->statusline, &presenter->writer);
    for (enum stream stream = STREAM_OUT; stream < STREAMS; stream++)
        pass_on(presenter, stream, captures_finish(&presenter->captures, stream));
    if (presenter->is_live)
        live_finish(&presenter->live, presenter->events, omitted);
    print_events(presenter);
    result->truncated = omitted[STREAM_OUT] || omitted[STREAM_ERR] || presenter->lost_some;
    blocked_settle(&result->blocked);
    if (!presenter->policy->interactive) {
        advisory_guess(&presenter->advisory, presenter->policy, &presenter->captures, result);
        presenter->guesses = result->hints.count;
        hints_from_blocked(result, &result->hints);
    }

    commit(presenter, &presenter->saved);
    if (presenter->result.fd >= 0) {
        write_json(presenter, *result, false, (struct json_drain){save_json, &presenter->result});
        commit(presenter, &presenter->result);
    }

    bool prints = !presenter->policy->quiet || !result_succeeded(result) || presenter->failed;

    if (prints)
        print_result(presenter, result, omitted);
    for (size_t i = 0; i < presenter->troubles.count; i++)
        writer_note(&presenter->writer, "%s", presenter->troubles.items[i]);
    if (prints && is_explained(result) && presenter->policy->format == FORMAT_PLAIN)
        print_explanation(presenter, result);
}

int presenter_exit_status(struct presenter *presenter, const struct result *result)
{
    const struct writer_end *ends = presenter->writer.ends;
    /* If the reader of plain, live output leaves, the command gets SIGPIPE and we do not fail. */
    bool may_leave = presenter->is_live && presenter->policy->format == FORMAT_PLAIN;
    int out = ends[STREAM_OUT].error, err = ends[STREAM_ERR].error;

    if (out && !(out == EPIPE && may_leave)) {
        writer_note(&presenter->writer, "cannot write the result: %s", strerror(out));
        return EXIT_OWN_FAILURE;
    }
    /* A caller that closed stderr has said that it does not want it. */
    if (presenter->failed || (err && err != EBADF && err != EPIPE))
        return EXIT_OWN_FAILURE;
    return result_exit_status(result);
}

void presenter_free(struct presenter *presenter)
{
    writer_free(&presenter->writer);
    savefile_close(&presenter->saved);
    savefile_close(&presenter->result);
    free(presenter->changes.path);
    captures_free(&presenter->captures);
    live_free(&presenter->live);
    for (size_t i = 0; i < STREAMS; i++)
        buf_free(&presenter->events[i]);
    strings_free(&presenter->troubles);
    strings_free(&presenter->advisory.unpassed);
}
