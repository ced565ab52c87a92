#include "caller/answer.h"

#include "caller/savefile.h"
#include "policy/canonical.h"
#include "sys/clock.h"
#include "sys/error.h"
#include "sys/fd.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

int answer_text(struct buf *text)
{
    bool ok = fd_write_all(STDOUT_FILENO, buf_text(text), text->len);

    if (!ok)
        perror("sbxrun: cannot write to standard output");
    buf_free(text);
    return ok ? 0 : EXIT_OWN_FAILURE;
}

int answer_policy(const struct settings *settings, enum action action)
{
    struct buf text = {0};

    if (action == ACTION_DIGEST) {
        char digest[DIGEST_SIZE];

        canonical_digest(settings, digest);
        buf_printf(&text, "%s\n", digest);
    } else {
        canonical_text(settings, &text);
    }
    return answer_text(&text);
}

static void add_json(struct error message, bool as_event, struct buf *out)
{
    const struct outcome outcome = {
        .status = STATUS_ERROR, .started_at = clock_date(), .error = message.text};

    result_json(&(struct result){.outcome = &outcome, .texts = {{"", 0}, {"", 0}}}, as_event, out);
}

int answer_failure(const struct settings *settings, const char *message)
{
    /* Enough for any message with every byte escaped, so the buffer never grows. */
    static char room[8 * sizeof(struct error)];
    struct buf text = {room, 0, sizeof(room)};
    struct error copy;

    error_set(&copy, "%s", message);
    if (settings->format == FORMAT_JSON) {
        add_json(copy, settings->stream, &text);
        if (fd_write_all(STDOUT_FILENO, text.data, text.len))
            return EXIT_OWN_FAILURE;
        buf_truncate(&text, 0);
    }
    if (settings->format == FORMAT_REPORT)
        fd_write_all(STDOUT_FILENO, "[error]\n", strlen("[error]\n"));
    result_note(copy.text, &text);
    fd_write_all(STDERR_FILENO, text.data, text.len);
    return EXIT_OWN_FAILURE;
}

int answer_refusal(const struct settings *settings, struct caller *caller, const char *message)
{
    enum action action = settings->call.action;
    struct strings writable = {0};
    struct savefile file;
    struct buf json = {0};
    struct error err;

    if (!settings->call.result ||
        (action != ACTION_RUN && action != ACTION_ATTACH && action != ACTION_WAIT))
        return answer_failure(settings, message);
    /* Where a command could write is not known, so no symlink is trusted. */
    strings_add(&writable, "/");
    error_set(&err, "%s", message);
    add_json(err, false, &json);
    caller_identify(caller);
    savefile_init(&file, "--result", settings->call.result);
    if (savefile_open(&file, caller, &writable, &err)) {
        savefile_write(&file, buf_span(&json));
        savefile_commit(&file, &err);
    }
    strings_free(&writable);
    buf_free(&json);
    return answer_failure(settings, message);
}
