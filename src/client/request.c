#include "client/request.h"

#include "base/alloc.h"
#include "policy/command.h"

#include <unistd.h>

void request_build(struct job_request *request, const struct policy *policy,
                   const struct policy *own, const struct caller *caller,
                   const struct environment *environment, const char *workdir)
{
    struct command *command = &request->command;

    *request = (struct job_request){
        .command = {.umask = caller->umask, .pty = policy->pty, .size = policy->pty_size},
        .options = {policy->timeout, policy->kill_after, policy->cpu_time, policy->idle_timeout,
                    policy->merge, true},
    };
    command->workdir = own->chdir ? caller_expand(caller, own->chdir) : xstrdup(workdir);
    command_arguments(policy, &own->call, caller, &command->argv);
    environment_build(environment, policy->inherit_env, &own->env, environ, &command->env);
}
