#include "cli/actions.h"

#include "caller/answer.h"
#include "caller/refusal.h"
#include "cli/args.h"
#include "cli/completions.h"
#include "cli/doctor.h"
#include "cli/dry_run.h"
#include "cli/help.h"
#include "cli/oneshot.h"
#include "cli/usage.h"
#include "named/client.h"
#include "named/manage.h"
#include "policy/canonical.h"
#include "sys/alloc.h"
#include "sys/version.h"

#include <unistd.h>

/* The last step when memory runs out. Even then there is a result. */
static void report_no_memory(void *settings)
{
    _exit(answer_failure(settings, "out of memory"));
}

static int tell_about_sbxrun(const struct settings *settings)
{
    struct buf text = {0};
    struct error err;

    if (settings->call.action == ACTION_HELP)
        help_text(&text);
    else if (settings->call.action == ACTION_VERSION)
        buf_puts(&text, "sbxrun " SBXRUN_VERSION "\n");
    else if (!completions_text(settings->call.subject, &text, &err))
        return answer_failure(settings, err.text);
    return answer_text(&text);
}

static int act_on_policy(struct settings *settings, struct caller *caller)
{
    char digest[DIGEST_SIZE];
    struct error err;

    canonical_digest(settings, digest);
    if (!digest_check(digest, settings->call.expect_digest, &err))
        return refusal_answer(settings, caller, err.text);
    if (settings->call.action == ACTION_RUN)
        return oneshot_run(settings, digest, caller);
    if (settings->call.action == ACTION_START)
        return manage_start(settings, caller);
    if (settings->call.action == ACTION_DRY_RUN)
        return dry_run(settings, caller);
    return answer_policy(settings, settings->call.action);
}

static int act(struct settings *settings, struct caller *caller)
{
    struct error err;

    switch (settings->call.action) {
    case ACTION_HELP:
    case ACTION_VERSION:
    case ACTION_COMPLETIONS:
        return tell_about_sbxrun(settings);
    case ACTION_DOCTOR:
        return doctor_run(settings, caller);
    case ACTION_STOP:
        return manage_stop(settings, caller);
    default:
        break;
    }
    if (settings->call.in)
        return client_run(settings, caller);
    if (settings->call.action == ACTION_LIST)
        return manage_list(settings, caller);
    return settings_settle(settings, &err) ? act_on_policy(settings, caller)
                                           : refusal_answer(settings, caller, err.text);
}

int actions_main(char *const *argv)
{
    struct settings settings;
    struct caller caller;
    struct error err = {""};
    struct undo undo;

    settings_init(&settings);
    undo_add(&undo, report_no_memory, &settings);
    caller_init(&caller);
    int status = args_parse(&settings, argv, &caller, &err) && usage_check(&settings, &err)
                     ? act(&settings, &caller)
                     : refusal_answer(&settings, &caller, err.text);

    undo_remove(&undo);
    settings_free(&settings);
    caller_free(&caller);
    return status;
}
