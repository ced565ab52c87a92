#include "caller/answer.h"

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

void answer_json_failure(const char *message, bool as_event, struct buf *out)
{
    struct error copy;
    const struct outcome outcome = {
        .status = STATUS_ERROR, .started_at = clock_date(), .error = copy.text};

    error_set(&copy, "%s", message);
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
        answer_json_failure(message, settings->stream, &text);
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
