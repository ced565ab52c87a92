#include "client/actions.h"

#include "base/alloc.h"
#include "base/version.h"
#include "client/answer.h"
#include "client/args.h"
#include "client/completions.h"
#include "client/doctor.h"
#include "client/dry_run.h"
#include "client/help.h"
#include "client/in_sandbox.h"
#include "client/manage.h"
#include "client/oneshot.h"
#include "client/refusal.h"
#include "client/usage.h"
#include "policy/canonical.h"

#include <unistd.h>

/* The last step when memory runs out. Even then there is a result. */
static void report_no_memory(void *policy)
{
    _exit(answer_failure(policy, "out of memory"));
}

static int tell_about_sbxrun(const struct policy *policy)
{
    struct buf text = {0};
    struct error err;

    if (policy->call.action == ACTION_HELP)
        help_text(&text);
    else if (policy->call.action == ACTION_VERSION)
        buf_puts(&text, "sbxrun " SBXRUN_VERSION "\n");
    else if (!completions_text(policy->call.subject, &text, &err))
        return answer_failure(policy, err.text);
    return answer_text(&text);
}

static int act_on_policy(struct policy *policy, struct caller *caller)
{
    char digest[DIGEST_SIZE];
    struct error err;

    canonical_digest(policy, digest);
    if (!digest_check(digest, policy->call.expect_digest, &err))
        return refusal_answer(policy, caller, err.text);
    if (policy->call.action == ACTION_RUN)
        return oneshot_run(policy, digest, caller);
    if (policy->call.action == ACTION_START)
        return manage_start(policy, caller);
    if (policy->call.action == ACTION_DRY_RUN)
        return dry_run(policy, caller);
    return answer_policy(policy, policy->call.action);
}

static int act(struct policy *policy, struct caller *caller)
{
    struct error err;

    switch (policy->call.action) {
    case ACTION_HELP:
    case ACTION_VERSION:
    case ACTION_COMPLETIONS:
        return tell_about_sbxrun(policy);
    case ACTION_DOCTOR:
        return doctor_run(policy, caller);
    case ACTION_STOP:
        return manage_stop(policy, caller);
    default:
        break;
    }
    if (policy->call.in)
        return in_sandbox_run(policy, caller);
    if (policy->call.action == ACTION_LIST)
        return manage_list(policy, caller);
    return policy_finish(policy, &err) ? act_on_policy(policy, caller)
                                       : refusal_answer(policy, caller, err.text);
}

int actions_main(char *const *argv)
{
    struct policy policy;
    struct caller caller;
    struct error err = {""};
    struct undo undo;

    policy_init(&policy);
    undo_add(&undo, report_no_memory, &policy);
    caller_init(&caller);
    int status = args_parse(&policy, argv, &caller, &err) && usage_check(&policy, &err)
                     ? act(&policy, &caller)
                     : refusal_answer(&policy, &caller, err.text);

    undo_remove(&undo);
    policy_free(&policy);
    caller_free(&caller);
    return status;
}
