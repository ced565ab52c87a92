#include "client/answer.h"

#include "base/clock.h"
#include "base/fd.h"
#include "client/actions.h"
#include "client/identity.h"
#include "client/same_file.h"
#include "client/savefile.h"
#include "output/format.h"

#include <stdio.h>
#include <unistd.h>

int answer_text(struct buf *text)
{
    bool written = fd_write_all(STDOUT_FILENO, buf_text(text), text->len);

    if (!written)
        perror("sbxrun: cannot write to standard output");
    buf_free(text);
    return written ? 0 : EXIT_OWN_FAILURE;
}

int answer_with(text_maker *make, const struct policy *policy)
{
    struct buf text = {0};

    make(policy, &text);
    return answer_text(&text);
}

static void add_json_failure(const char *message, bool as_event, struct buf *out)
{
    struct error copy;
    const struct result result = {
        .status = STATUS_ERROR, .started_at = clock_date(), .error = copy.text};

    error_set(&copy, "%s", message);
    format_json(&result, (struct span[]){{"", 0}, {"", 0}}, as_event, NULL, out);
}

int answer_failure(const struct policy *policy, const char *message)
{
    /* Enough for any struct error with every byte escaped, so the buffer never grows. */
    static char room[8 * sizeof(struct error)];
    struct buf text = {.data = room, .room = sizeof(room)};
    struct error copy;

    error_set(&copy, "%s", message);
    if (policy->format == FORMAT_JSON) {
        add_json_failure(message, policy->stream, &text);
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

static bool save_failure(const char *path, const struct caller *caller, const char *message)
{
    AUTO_STRINGS struct strings writable = {0};
    AUTO_BUF struct buf json = {0};
    struct savefile file;
    struct error unused;

    /* Where a command could write is not known, so no symlink is trusted. */
    strings_add(&writable, "/");
    add_json_failure(message, false, &json);
    savefile_init(&file, "--result", path);
    if (!savefile_open(&file, caller, &writable, &unused))
        return false;
    savefile_write(&file, buf_span(&json));
    return savefile_commit(&file, &unused);
}

int answer_refusal(const struct policy *policy, struct caller *caller, const char *message)
{
    const struct call *call = &policy->call;
    struct error err;

    if (!call->result || !action_has(call, GIVES_RESULT))
        return answer_failure(policy, message);
    caller_identify(caller);
    if (same_file_as_policy(caller, call, call->result) ||
        save_failure(call->result, caller, message))
        return answer_failure(policy, message);
    error_set(&err, "%s (and --result %s was left as it was)", message, call->result);
    return answer_failure(policy, err.text);
}
