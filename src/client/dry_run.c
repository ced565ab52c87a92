#include "client/dry_run.h"

#include "client/answer.h"
#include "policy/command.h"
#include "supervisor/launch/bwrap.h"
#include "supervisor/launch/plan.h"

#include <stdlib.h>

int dry_run(const struct policy *policy, struct caller *caller)
{
    char *base = caller_temp_base(caller);
    struct strings argv = {0};
    struct buf line = {0};
    struct tempdir temp;
    struct error err;
    struct plan plan;

    caller_identify(caller);
    tempdir_imagine(&temp, base);
    bool ok = plan_make(&plan, policy, caller, &temp, &err);

    if (ok) {
        bwrap_add_init(&plan.command, plan.own_path ? plan.own_path : "/proc/self/fd/4", 3);
        command_quote(&plan.command, &line);
        command_arguments(policy, &policy->call, caller, &argv);
        buf_puts(&line, " # which runs: ");
        command_quote(&argv, &line);
        buf_putc(&line, '\n');
    }
    strings_free(&argv);
    plan_free(&plan);
    tempdir_free(&temp);
    free(base);
    return ok ? answer_text(&line) : answer_failure(policy, err.text);
}
