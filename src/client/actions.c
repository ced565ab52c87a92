#include "client/actions.h"

#include "base/alloc.h"
#include "client/args.h"
#include "client/doctor.h"
#include "client/follow.h"
#include "client/help.h"
#include "client/identity.h"
#include "client/manage.h"
#include "client/oneshot.h"
#include "client/review.h"
#include "client/same_file.h"
#include "policy/canonical.h"
#include "policy/options.h"

static void digest_text(const struct policy *policy, struct buf *out)
{
    char digest[DIGEST_SIZE];

    canonical_digest(policy, digest);
    buf_printf(out, "%s\n", digest);
}

#define LIKE_A_RUN (READS_POLICY | TAKES_COMMAND | FOREGROUND)
#define IN(handler, question) .asks = (question), .run_in = (handler)

/* clang-format off */
const struct action_spec actions[] = {
    [ACTION_RUN]          = {LIKE_A_RUN | STARTS_JOB | GIVES_RESULT, .run = oneshot_run, IN(follow_job, ASK_RUN)},
    [ACTION_HELP]         = {IGNORES_OTHERS, .print = help_text},
    [ACTION_VERSION]      = {IGNORES_OTHERS, .print = version_text},
    [ACTION_COMPLETIONS]  = {0, .run = completions_print},
    [ACTION_DOCTOR]       = {0, .run = doctor_run},
    [ACTION_DRY_RUN]      = {LIKE_A_RUN, .run = dry_run},
    [ACTION_PRINT_POLICY] = {LIKE_A_RUN, .print = canonical_text},
    [ACTION_DIGEST]       = {LIKE_A_RUN, .print = digest_text},
    [ACTION_DIFF]         = {READS_POLICY | FOREGROUND, .run = review_diff},
    [ACTION_APPLY]        = {READS_POLICY | FOREGROUND, .run = review_apply},
    [ACTION_START]        = {READS_POLICY | FOREGROUND | NAMES_SANDBOX, .run = manage_start},
    [ACTION_STOP]         = {NAMES_SANDBOX, .run = manage_stop},
    [ACTION_LIST]         = {0, .run = manage_list, IN(in_sandbox_list, ASK_LIST), {"all"}},
    [ACTION_SPAWN]        = {READS_POLICY | TAKES_COMMAND | STARTS_JOB | UNTIMED, IN(in_sandbox_ask, ASK_SPAWN), {"open-stdin"}},
    [ACTION_ATTACH]       = {GIVES_RESULT | UNTIMED, IN(follow_job, ASK_ATTACH), {"replay", "save-output"}},
    [ACTION_WAIT]         = {GIVES_RESULT | UNTIMED, IN(follow_job, ASK_WAIT)},
    [ACTION_SEND]         = {0, IN(in_sandbox_send, ASK_SEND), {"at"}},
    [ACTION_CLOSE_STDIN]  = {0, IN(in_sandbox_ask, ASK_CLOSE_STDIN)},
    [ACTION_KILL]         = {0, IN(in_sandbox_ask, ASK_ORDER), {"signal"}},
    [ACTION_RESIZE]       = {0, IN(in_sandbox_ask, ASK_ORDER)},
    [ACTION_GRANT]        = {0, IN(in_sandbox_ask, ASK_GRANT), {"expect-digest"}},
};
/* clang-format on */

/* These options go only with an action that has one of the traits, or lists them as extra. */
static const struct restricted_option {
    const char *name;
    unsigned traits;
    const char *goes_with; /* for the error */
} restricted_options[] = {
    {"tag", STARTS_JOB, "--spawn"},
    {"open-stdin", 0, "--spawn"},
    {"replay", 0, "--attach"},
    {"at", 0, "--send"},
    {"signal", 0, "--kill"},
    {"all", 0, "--in NAME --list"},
    {"expect-digest", READS_POLICY, "a command, --start or --grant"},
    {"policy", READS_POLICY, "a command, --start, --digest or --print-policy"},
    {"idle-timeout", READS_POLICY, "a command, or --start"},
    {"cpu-time", READS_POLICY, "a command, or --start"},
    {"explain", READS_POLICY, "a command, or --start"},
    {"interactive", FOREGROUND, "a command that you wait for"},
    {"save-output", FOREGROUND, "a command that you wait for, or --attach"},
    {"save-changes", FOREGROUND | GIVES_RESULT, "a command that you wait for, --attach or --wait"},
    {"output-limit", READS_POLICY, "a command, or --start"},
    {"timeout-signal", READS_POLICY, "a command, or --start"},
    {"result", FOREGROUND | GIVES_RESULT, "a command that you wait for, --attach or --wait"},
};

bool action_has(const struct call *call, unsigned traits)
{
    return (actions[call->action].traits & traits) != 0;
}

static bool is_allowed(const struct call *call, const struct restricted_option *option)
{
    const struct action_spec *action = &actions[call->action];

    for (size_t i = 0; i < COUNT(action->extra_options); i++)
        if (action->extra_options[i] && strcmp(action->extra_options[i], option->name) == 0)
            return true;
    return action_has(call, option->traits);
}

/* An option that would be ignored is refused, since whoever gave it expects it to do something. */
static bool check_options(const struct policy *policy, struct error *err)
{
    const struct call *call = &policy->call;
    const struct action_spec *action = &actions[call->action];

    if (call->in && !action->run_in && !(action->print && action_has(call, READS_POLICY)))
        return fail(err, "--in goes only with a command, --list, --digest or a job's action");
    for (size_t i = 0; i < COUNT(restricted_options); i++) {
        const struct restricted_option *option = &restricted_options[i];

        if (policy_given(policy, option->name) && !is_allowed(call, option))
            return fail(err, "--%s goes only with %s", option->name, option->goes_with);
    }
    if (call->action == ACTION_RESIZE && !policy_given(policy, "pty-size"))
        return fail(err, "--resize needs --pty-size COLSxROWS");
    if (call->action == ACTION_GRANT && !call->expect_digest)
        return fail(err, "--grant needs --expect-digest, with what --in NAME --digest prints");
    return true;
}

static bool check_names(const struct call *call, struct error *err)
{
    const char *name = action_has(call, NAMES_SANDBOX) ? call->subject : call->in;

    if (!call->in && !actions[call->action].run && !actions[call->action].print)
        return fail(err, "--%s needs a named sandbox; add --in NAME",
                    option_of_action(call->action)->name);
    if (!call->in && (call->tag || call->all))
        return fail(err, "--%s is for jobs in a named sandbox; add --in NAME",
                    call->tag ? "tag" : "all");
    if (name && !value_name(name, err))
        return fail(err, "sandbox \"%.100s\": %s", name, err->text);
    if (call->tag && !value_name(call->tag, err))
        return fail(err, "--tag %.100s: %s", call->tag, err->text);
    if (call->tag && !call->tag[strspn(call->tag, "0123456789")])
        return fail(err, "--tag %s: it would be taken for a job's id; put a letter in it",
                    call->tag);
    return true;
}

static bool check_usage(const struct policy *policy, struct error *err)
{
    const struct call *call = &policy->call;
    bool opens_shell = policy->interactive && !call->as_sh;

    if (action_has(call, IGNORES_OTHERS))
        return true;
    if (!check_options(policy, err))
        return false;
    if (call->operands.count > 0 && !action_has(call, TAKES_COMMAND))
        return fail(err, "--%s takes no command, but \"%.100s\" follows it",
                    option_of_action(call->action)->name, call->operands.items[0]);
    if (call->operands.count == 0 && action_has(call, STARTS_JOB) && !opens_shell)
        return fail(err, "no command; give one, as in sbxrun 'make test', or see sbxrun --help");
    return check_names(call, err);
}

static bool check_saved_files(const struct policy *policy, struct caller *caller, struct error *err)
{
    if (!policy->result && !policy->save_output)
        return true;
    caller_identify(caller);
    return same_file_refuse(policy, caller, err);
}

static int dispatch(char *const *argv, struct policy *policy, struct caller *caller)
{
    const struct call *call = &policy->call;
    char digest[DIGEST_SIZE];
    struct error err;

    if (!args_parse(policy, argv, caller, &err) || !check_usage(policy, &err))
        return answer_refusal(policy, caller, err.text);
    if (!action_has(call, IGNORES_OTHERS) && !check_saved_files(policy, caller, &err))
        return answer_refusal(policy, caller, err.text);
    if (call->in && !action_has(call, IGNORES_OTHERS))
        return in_sandbox_run(policy, caller);
    if (action_has(call, READS_POLICY) && !policy_finish(policy, &err))
        return answer_refusal(policy, caller, err.text);
    if (call->expect_digest && action_has(call, READS_POLICY)) {
        canonical_digest(policy, digest);
        if (!digest_check(digest, call->expect_digest, &err))
            return answer_refusal(policy, caller, err.text);
    }
    if (actions[call->action].print)
        return answer_with(actions[call->action].print, policy);
    return actions[call->action].run(policy, caller);
}

/* The last step when sbxrun must give up, as when memory runs out. Even then there is a result. */
static void report_giving_up(void *policy)
{
    answer_failure(policy, undo_take_reason());
}

int actions_main(char *const *argv)
{
    AUTO(policy_free) struct policy policy = {0};
    AUTO(caller_free) struct caller caller = {0};
    AUTO(undo_remove) struct undo undo = {0};

    policy_init(&policy);
    undo_add(&undo, report_giving_up, &policy);
    caller_init(&caller);
    return dispatch(argv, &policy, &caller);
}
