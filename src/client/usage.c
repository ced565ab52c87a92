#include "client/usage.h"

#include "policy/options.h"

#include <string.h>

#define BIT(action) (1U << ACTION_##action)
#define JOB_ACTIONS                                                                                \
    (BIT(SPAWN) | BIT(ATTACH) | BIT(WAIT) | BIT(SEND) | BIT(CLOSE_STDIN) | BIT(KILL) |             \
     BIT(RESIZE) | BIT(GRANT))
#define POLICY_ACTIONS                                                                             \
    (BIT(RUN) | BIT(DRY_RUN) | BIT(PRINT_POLICY) | BIT(DIGEST) | BIT(START) | BIT(SPAWN))

/* An option that would be ignored is refused, since whoever gave it expects it to do something. */
static const struct {
    const char *option;
    unsigned actions;
    const char *partner;
} companions[] = {
    {"in", JOB_ACTIONS | BIT(RUN) | BIT(LIST) | BIT(DIGEST) | BIT(PRINT_POLICY),
     "a command, --list, --digest or a job's action"},
    {"tag", BIT(SPAWN) | BIT(RUN), "--spawn"},
    {"open-stdin", BIT(SPAWN), "--spawn"},
    {"replay", BIT(ATTACH), "--attach"},
    {"at", BIT(SEND), "--send"},
    {"signal", BIT(KILL), "--kill"},
    {"all", BIT(LIST), "--in NAME --list"},
    {"expect-digest", POLICY_ACTIONS | BIT(GRANT), "a command, --start or --grant"},
    {"policy", POLICY_ACTIONS, "a command, --start, --digest or --print-policy"},
    {"idle-timeout", POLICY_ACTIONS, "a command, or --start"},
    {"cpu-time", POLICY_ACTIONS, "a command, or --start"},
    {"interactive", POLICY_ACTIONS & ~BIT(SPAWN), "a command that you wait for"},
    {"save-output", (POLICY_ACTIONS & ~BIT(SPAWN)) | BIT(ATTACH),
     "a command that you wait for, or --attach"},
    {"result", (POLICY_ACTIONS & ~BIT(SPAWN)) | BIT(ATTACH) | BIT(WAIT),
     "a command that you wait for, --attach or --wait"},
};

static bool check_operands(const struct policy *policy, unsigned action, struct error *err)
{
    const struct call *call = &policy->call;

    if (call->operands.count > 0 && !(action & POLICY_ACTIONS & ~BIT(START)))
        return fail(err, "--%s takes no command, but \"%.100s\" follows it",
                    option_of_action(call->action)->name, call->operands.items[0]);
    if (call->operands.count == 0 && (action & (BIT(RUN) | BIT(SPAWN))) &&
        (!policy->interactive || call->as_sh))
        return fail(err, "no command; give one, as in sbxrun 'make test', or see sbxrun --help");
    return true;
}

static bool check_names(const struct call *call, unsigned action, struct error *err)
{
    const char *name = action & (BIT(START) | BIT(STOP)) ? call->subject : call->in;

    if (!call->in && (action & JOB_ACTIONS))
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

bool usage_check(const struct policy *policy, struct error *err)
{
    const struct call *call = &policy->call;
    unsigned action = 1U << call->action;

    if (action & (BIT(HELP) | BIT(VERSION)))
        return true;
    for (size_t i = 0; i < COUNT(companions); i++)
        if (policy_given(policy, companions[i].option) && !(companions[i].actions & action))
            return fail(err, "--%s goes only with %s", companions[i].option, companions[i].partner);
    if (call->action == ACTION_RESIZE && !policy_given(policy, "pty-size"))
        return fail(err, "--resize needs --pty-size COLSxROWS");
    if (call->action == ACTION_GRANT && !call->expect_digest)
        return fail(err, "--grant needs --expect-digest, with what --in NAME --digest prints");
    return check_operands(policy, action, err) && check_names(call, action, err);
}
