#include "caller/request.h"

#include "policy/command.h"
#include "sys/alloc.h"

#include <unistd.h>

void request_build(struct job_request *request, const struct settings *settings,
                   const struct settings *own, const struct caller *caller,
                   const struct environment *environment, const char *workdir)
{
    struct launch *launch = &request->launch;

    *request = (struct job_request){
        .launch = {.umask = caller->umask, .pty = settings->pty, .size = settings->pty_size},
        .terms = {settings->timeout, settings->kill_after, settings->cpu_time,
                  settings->idle_timeout, settings->merge, true},
    };
    launch->workdir = own->chdir ? caller_expand(caller, own->chdir) : xstrdup(workdir);
    command_arguments(settings, &own->call, caller, &launch->argv);
    environment_build(environment, settings->inherit_env, &own->env, environ, &launch->env);
}
