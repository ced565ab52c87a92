#include "client/refusal.h"

#include "base/path.h"
#include "client/answer.h"
#include "client/savefile.h"

static bool save(const char *path, struct caller *caller, const char *message, struct error *err)
{
    struct strings writable = {0};
    struct savefile file;
    struct buf json = {0};

    /* Where a command could write is not known, so no symlink is trusted. */
    strings_add(&writable, "/");
    answer_json_failure(message, false, &json);
    caller_identify(caller);
    savefile_init(&file, "--result", path);
    bool ok = savefile_open(&file, caller, &writable, err);

    savefile_write(&file, buf_span(&json));
    ok = ok && savefile_commit(&file, err);
    strings_free(&writable);
    buf_free(&json);
    return ok;
}

int refusal_answer(const struct policy *policy, struct caller *caller, const char *message)
{
    enum action action = policy->call.action;
    const char *path = policy->call.result;
    struct error err;

    if (!path || path_is_same(path, policy->call.policy) ||
        (action != ACTION_RUN && action != ACTION_ATTACH && action != ACTION_WAIT) ||
        save(path, caller, message, &err))
        return answer_failure(policy, message);
    error_set(&err, "%s (and --result %s was left as it was)", message, path);
    return answer_failure(policy, err.text);
}
