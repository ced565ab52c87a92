#include "client/request.h"

#include "base/alloc.h"
#include "policy/command.h"

void request_build(struct job_request *request, const struct policy *policy,
                   const struct policy *own, const struct caller *caller,
                   const struct environment *environment, const char *workdir)
{
    struct command *command = &request->command;

    *request = (struct job_request){
        .command = {.umask = caller->umask,
                    .watched = policy->explain,
                    .pty = policy->pty,
                    .size = policy->pty_size},
        .options = {.timeout = policy->timeout,
                    .kill_after = policy->kill_after,
                    .cpu_time = policy->cpu_time,
                    .idle_timeout = policy->idle_timeout,
                    .output_limit = policy->output_limit,
                    .timeout_signal = (unsigned)policy->timeout_signal,
                    .merge = policy->merge,
                    .measure = true},
    };
    command->workdir = own->chdir ? caller_expand(caller, own->chdir) : xstrdup(workdir);
    command_arguments(policy, &own->call, caller, &command->argv);
    environment_build(environment, policy, &own->env, caller->variables, &command->env);
}

void request_free(struct job_request *request)
{
    command_free(&request->command);
}
