#include "client/review.h"

#include "changes/apply.h"
#include "changes/diff.h"
#include "client/answer.h"
#include "client/identity.h"
#include "client/writer.h"
#include "policy/options.h"

static int refuse(const struct policy *policy, struct error *err)
{
    error_set(err, "--%s %s: %s", option_of_action(policy->call.action)->name, policy->call.subject,
              err->text);
    return answer_failure(policy, err->text);
}

static bool print_diff(const struct saved *saved, const char *cwd, struct error *err)
{
    AUTO(writer_free) struct writer writer;
    bool whole = true;

    writer_init(&writer, false);
    /* Colours in a file's text could hide a line from whoever reviews it. */
    writer.filters[STREAM_OUT].colours = false;
    for (size_t i = 0; whole && i < saved->manifest.count && !writer.ends[STREAM_OUT].error; i++) {
        AUTO_BUF struct buf text = {0};

        whole = diff_change(saved, &saved->manifest.items[i], cwd, &text, err);
        writer_output(&writer, STREAM_OUT, buf_span(&text));
        writer_flush(&writer);
    }
    errno = writer.ends[STREAM_OUT].error;
    if (errno && errno != EPIPE)
        return fail_errno(err, "cannot write to standard output");
    return whole;
}

int review_diff(const struct policy *policy, struct caller *caller)
{
    AUTO(saved_close) struct saved saved;
    struct error err;

    caller_identify(caller);
    if (!saved_open(&saved, policy, caller, &err) || !print_diff(&saved, caller->cwd, &err))
        return refuse(policy, &err);
    return 0;
}

int review_apply(const struct policy *policy, struct caller *caller)
{
    AUTO(saved_close) struct saved saved;
    AUTO(writer_free) struct writer writer;
    AUTO_STRINGS struct strings refused = {0};
    struct error err;

    writer_init(&writer, false);
    caller_identify(caller);
    if (saved_open(&saved, policy, caller, &err) && apply_changes(&saved, &refused, &err))
        return 0;
    /* The error names the first. */
    for (size_t i = 1; i < refused.count; i++)
        writer_note(&writer, "%s", refused.items[i]);
    writer_flush(&writer);
    return refuse(policy, &err);
}
