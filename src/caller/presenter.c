#include "caller/presenter.h"

#include "output/hints.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

void presenter_init(struct presenter *presenter, const struct settings *settings)
{
    const struct cap nothing = {0};
    bool is_pipe = settings->format == FORMAT_PLAIN && settings->max_output.size == UNLIMITED &&
                   !settings->quiet;
    bool is_live = (settings->stream || settings->interactive || is_pipe) &&
                   settings->call.action != ACTION_WAIT;

    *presenter = (struct presenter){.settings = settings, .is_live = is_live};
    printer_init(&presenter->printer, settings->interactive);
    savefile_init(&presenter->saved, "--save-output", settings->save_output);
    savefile_init(&presenter->result, "--result", settings->result);
    /* What is passed on is kept only for the hints, unless a result file is to hold it too. */
    record_init(&presenter->record, is_live && !settings->result ? nothing : settings->max_output,
                settings_cleaning(settings));
    live_init(&presenter->live, settings->max_output, settings->keep,
              settings->format == FORMAT_JSON);
    presenter->live.from_pty = settings->pty;
    if (!is_live && !settings->quiet)
        statusline_start(&presenter->statusline);
}

bool presenter_open(struct presenter *presenter, const struct caller *caller,
                    const struct strings *writable, struct error *err)
{
    return savefile_open(&presenter->result, caller, writable, err) &&
           savefile_open(&presenter->saved, caller, writable, err);
}

bool presenter_shows_json(const struct presenter *presenter)
{
    return presenter->settings->format == FORMAT_JSON || presenter->settings->result;
}

struct capture *presenter_sole_capture(struct presenter *presenter, enum stream stream)
{
    bool sole = !presenter->is_live && !presenter->saved.path &&
                presenter->record.cleaning == CLEANING_NONE;

    return sole ? &presenter->record.captures[stream] : NULL;
}

static void print_events(struct presenter *presenter)
{
    for (enum stream stream = STREAM_OUT; stream < STREAMS; stream++) {
        printer_output(&presenter->printer, stream, buf_span(&presenter->events[stream]));
        buf_truncate(&presenter->events[stream], 0);
    }
}

static void pass_on(struct presenter *presenter, enum stream stream, struct span bytes)
{
    if (presenter->is_live && live_is_verbatim(&presenter->live)) {
        printer_output(&presenter->printer, stream, bytes);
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
    pass_on(presenter, stream, record_add(&presenter->record, stream, bytes));
}

void presenter_skip(struct presenter *presenter, enum stream stream, uint64_t len)
{
    if (!presenter->is_live) {
        capture_skip(&presenter->record.captures[stream], len);
        return;
    }
    live_skip(&presenter->live, len, presenter->events);
    print_events(presenter);
    presenter->lost_some = true;
    printer_note(&presenter->printer,
                 "%" PRIu64
                 " bytes are no longer in the job's scrollback; keep more with --scrollback",
                 len);
}

static unsigned walls_of(const struct settings *settings)
{
    unsigned walls = WALL_READ_ONLY;

    if (!settings->net)
        walls |= settings_want_proxy(settings) ? WALL_PROXY_ONLY : WALL_NO_NETWORK;
    if ((settings->permit & (PERMIT_USERNS | PERMIT_MOUNTS)) != (PERMIT_USERNS | PERMIT_MOUNTS))
        walls |= WALL_NO_USERNS;
    if (settings->file_size != UNLIMITED)
        walls |= WALL_FILE_SIZE;
    if (settings->procs != UNLIMITED)
        walls |= WALL_PROCS;
    return walls;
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
static void make_json(const struct presenter *presenter, struct result result, bool as_event,
                      struct buf *out)
{
    const struct cut_rule rule =
        cut_rule_for(presenter->settings->max_output, presenter->settings->keep, true);
    struct excerpt excerpts[STREAMS] = {0};
    struct outcome outcome = *result.outcome;

    if (!as_event)
        result.truncated =
            shorten(presenter->record.captures, &rule, excerpts) || presenter->lost_some;
    for (size_t i = 0; i < STREAMS; i++)
        result.texts[i] = buf_span(&excerpts[i].text);
    if (!outcome.error && presenter->troubles.count > 0)
        outcome.error = presenter->troubles.items[0];
    result.outcome = &outcome;
    result_json(&result, as_event, out);
    excerpts_free(excerpts);
}

static void print_streams(struct presenter *presenter, uint64_t omitted[STREAMS])
{
    const struct cut_rule rule =
        cut_rule_for(presenter->settings->max_output, presenter->settings->keep, false);
    struct excerpt excerpts[STREAMS];

    shorten(presenter->record.captures, &rule, excerpts);
    for (enum stream stream = STREAM_OUT; stream < STREAMS; stream++) {
        printer_output(&presenter->printer, stream, buf_span(&excerpts[stream].text));
        omitted[stream] = excerpts[stream].omitted;
    }
    excerpts_free(excerpts);
}

static void print_plain_notes(struct presenter *presenter, const struct result *result,
                              uint64_t omitted)
{
    const struct outcome *outcome = result->outcome;
    struct printer *printer = &presenter->printer;
    struct buf ending = {0};

    outcome_describe(outcome, &ending);
    if (omitted > 0 && !printer->outlet.same_file)
        printer_note(printer, "%" PRIu64 " bytes of stdout were left out; %s", omitted,
                     presenter->settings->call.action == ACTION_WAIT
                         ? "give --spawn a larger --max-output, up to 16M, or use --attach"
                         : "keep all with --max-output none");
    if (outcome_limit_option(outcome))
        printer_note(printer, "%s; the limit is set with %s", buf_text(&ending),
                     outcome_limit_option(outcome));
    else if (outlet_end(&printer->outlet, STREAM_ERR)->is_terminal && !outcome_succeeded(outcome) &&
             !outcome->error && !printer->untouched)
        printer_note(printer, "%s", buf_text(&ending));
    for (size_t i = 0; i < result->hints.count; i++)
        printer_note(printer, "%s", result->hints.items[i]);
    buf_free(&ending);
}

static void print_result(struct presenter *presenter, const struct result *result,
                         uint64_t omitted[STREAMS])
{
    const struct settings *settings = presenter->settings;
    struct buf text = {0};

    if (settings->format == FORMAT_JSON)
        make_json(presenter, *result, presenter->is_live, &text);
    else if (settings->format == FORMAT_REPORT)
        result_report(result->outcome, presenter->record.captures,
                      cut_rule_for(settings->max_output, settings->keep, false), &text);
    else if (!presenter->is_live)
        print_streams(presenter, omitted);
    printer_output(&presenter->printer, STREAM_OUT, buf_span(&text));
    printer_end_output(&presenter->printer);
    if (settings->format == FORMAT_PLAIN)
        print_plain_notes(presenter, result, omitted[STREAM_OUT]);
    if (settings->format != FORMAT_JSON && result->outcome->error)
        printer_note(&presenter->printer, "%s", result->outcome->error);
    buf_free(&text);
}

void presenter_finish(struct presenter *presenter, const struct outcome *outcome)
{
    struct result result = {.outcome = outcome, .changes = presenter->changes};
    uint64_t omitted[STREAMS] = {0};

    statusline_erase(&presenter->statusline, &presenter->printer.outlet);
    for (enum stream stream = STREAM_OUT; stream < STREAMS; stream++)
        pass_on(presenter, stream, record_finish(&presenter->record, stream));
    if (presenter->is_live)
        live_finish(&presenter->live, presenter->events, omitted);
    print_events(presenter);
    result.truncated = omitted[STREAM_OUT] || omitted[STREAM_ERR] || presenter->lost_some;
    if (!presenter->settings->interactive)
        hints_find(outcome, presenter->record.captures, walls_of(presenter->settings),
                   &result.hints);

    commit(presenter, &presenter->saved);
    if (presenter->result.fd >= 0) {
        struct buf json = {0};

        make_json(presenter, result, false, &json);
        savefile_write(&presenter->result, buf_span(&json));
        commit(presenter, &presenter->result);
        buf_free(&json);
    }
    if (!presenter->settings->quiet || !outcome_succeeded(outcome) || presenter->failed)
        print_result(presenter, &result, omitted);
    for (size_t i = 0; i < presenter->troubles.count; i++)
        printer_note(&presenter->printer, "%s", presenter->troubles.items[i]);
    strings_free(&result.hints);
}

int presenter_exit_status(struct presenter *presenter, const struct outcome *outcome)
{
    const struct outlet_end *ends = presenter->printer.outlet.ends;
    /* A reader that leaves a pipe is the command's business, as it would be without us. */
    bool may_leave = presenter->is_live && presenter->settings->format == FORMAT_PLAIN;
    int out = ends[STREAM_OUT].error, err = ends[STREAM_ERR].error;

    if (out && !(out == EPIPE && may_leave)) {
        printer_note(&presenter->printer, "cannot write the result: %s", strerror(out));
        return EXIT_OWN_FAILURE;
    }
    /* A caller that closed stderr has said that it does not want it. */
    if (presenter->failed || (err && err != EBADF && err != EPIPE))
        return EXIT_OWN_FAILURE;
    return outcome_exit_status(outcome);
}

void presenter_free(struct presenter *presenter)
{
    printer_free(&presenter->printer);
    savefile_close(&presenter->saved);
    savefile_close(&presenter->result);
    record_free(&presenter->record);
    live_free(&presenter->live);
    for (size_t i = 0; i < STREAMS; i++)
        buf_free(&presenter->events[i]);
    strings_free(&presenter->changes.entries);
    strings_free(&presenter->troubles);
}
