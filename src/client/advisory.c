#include "client/advisory.h"

#include "base/alloc.h"
#include "output/hints.h"
#include "supervisor/launch/machine.h"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

/* Variables that describe the caller's session, which no command will have missed. */
static const char *const of_the_session[] = {
    "_",       "PWD",       "OLDPWD", "SHLVL", "SHELL",    "TMPDIR",        "MAIL",
    "PS[1-4]", "LS_COLORS", "LESS*",  "HIST*", "SBXRUN_*", "XDG_SESSION_*", "BASH_FUNC_*",
};

static char *name_of(const char *variable)
{
    return xstrndup(variable, strcspn(variable, "="));
}

static void find_unpassed(const struct strings *given, struct strings *unpassed)
{
    AUTO_STRINGS struct strings passed = {0};

    for (size_t i = 0; i < given->count; i++)
        strings_adopt(&passed, name_of(given->items[i]));
    strings_sort(&passed);
    for (char **variable = environ; *variable; variable++) {
        AUTO_FREE char *name = name_of(*variable);
        bool is_news = !strings_search(&passed, name);

        for (size_t i = 0; is_news && i < COUNT(of_the_session); i++)
            is_news = fnmatch(of_the_session[i], name, 0) != 0;
        if (is_news)
            strings_add(unpassed, name);
    }
    strings_sort(unpassed);
}

void advisory_learn(struct advisory *advisory, const struct command *command)
{
    for (size_t i = 0; i < command->argv.count; i++)
        advisory->names_descriptor |= strstr(command->argv.items[i], "/dev/fd/") ||
                                      strstr(command->argv.items[i], "/proc/self/fd/");
    if (command->watched)
        find_unpassed(&command->env, &advisory->unpassed);
}

static unsigned restrictions_of(const struct policy *policy)
{
    unsigned restrictions = RESTRICT_READ_ONLY;

    if (!policy->net)
        restrictions |= policy_wants_proxy(policy) ? RESTRICT_PROXY_ONLY : RESTRICT_NO_NETWORK;
    if (!(policy->permit & PERMIT_USERNS))
        restrictions |= RESTRICT_NO_USERNS;
    else if (machine_restricts_userns() && !getenv("SBXRUN_BWRAP"))
        restrictions |= RESTRICT_APPARMOR;
    else if (!(policy->permit & PERMIT_MOUNTS))
        restrictions |= RESTRICT_NO_MOUNTS;
    if (policy->file_size != UNLIMITED)
        restrictions |= RESTRICT_FILE_SIZE;
    if (policy->procs != UNLIMITED)
        restrictions |= RESTRICT_PROCS;
    if (!policy->pty)
        restrictions |= RESTRICT_NO_TERMINAL;
    if (policy->overlay.count > 0)
        restrictions |= RESTRICT_OVERLAY;
    return restrictions;
}

void advisory_guess(const struct advisory *advisory, const struct policy *policy,
                    const struct captures *captures, struct result *result)
{
    unsigned restrictions = restrictions_of(policy);
    const char *written_file = NULL;
    struct stat found;

    if (advisory->names_descriptor)
        restrictions |= RESTRICT_DESCRIPTORS;
    /* After a limit, it may be a file system that hangs. */
    for (size_t i = 0; result->status == STATUS_EXITED && result->code && i < policy->write.count;
         i++)
        if (!written_file && stat(policy->write.items[i], &found) == 0 && S_ISREG(found.st_mode))
            written_file = policy->write.items[i];
    hints_guess(result, captures->streams, restrictions, written_file, &result->hints);
}
