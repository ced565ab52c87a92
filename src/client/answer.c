#include "client/answer.h"
#include "output/format.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "policy/canonical.h"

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

int answer_policy(const struct policy *policy, enum action action)
{
    struct buf text = {0};

    if (action == ACTION_DIGEST) {
        char digest[DIGEST_SIZE];

        canonical_digest(policy, digest);
        buf_printf(&text, "%s\n", digest);
    } else {
        canonical_text(policy, &text);
    }
    return answer_text(&text);
}

void answer_json_failure(const char *message, bool as_event, struct buf *out)
{
    struct error copy;
    const struct result result = {
        .status = STATUS_ERROR, .started_at = clock_date(), .error = copy.text};

    error_set(&copy, "%s", message);
    format_json(&result, (struct span[]){{"", 0}, {"", 0}}, as_event, out);
}

int answer_failure(const struct policy *policy, const char *message)
{
    /* Enough for any message with every byte escaped, so the buffer never grows. */
    static char room[8 * sizeof(struct error)];
    struct buf text = {room, 0, sizeof(room)};
    struct error copy;

    error_set(&copy, "%s", message);
    if (policy->format == FORMAT_JSON) {
        answer_json_failure(message, policy->stream, &text);
        if (fd_write_all(STDOUT_FILENO, text.data, text.len))
            return EXIT_OWN_FAILURE;
        buf_truncate(&text, 0);
    }
    if (policy->format == FORMAT_REPORT)
        fd_write_all(STDOUT_FILENO, "[error]\n", strlen("[error]\n"));
    format_note(copy.text, &text);
    fd_write_all(STDERR_FILENO, text.data, text.len);
    return EXIT_OWN_FAILURE;
}
