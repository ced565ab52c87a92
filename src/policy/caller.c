#include "policy/caller.h"

#include "base/alloc.h"
#include "base/path.h"

#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void caller_init(struct caller *caller)
{
    *caller = (struct caller){.umask = umask(S_IRWXG | S_IRWXO), .cwd = getcwd(NULL, 0)};
    if (!caller->cwd && errno == ENOMEM)
        out_of_memory();
}

/* The file is far quicker than loading the name services, and cannot hang on a network. */
static const struct passwd *find_account(void)
{
    FILE *local = fopen("/etc/passwd", "re");
    const struct passwd *account = NULL;
    uid_t uid = getuid();

    /* cppcheck-suppress fgetpwentCalled ; there is one thread */
    while (local && (account = fgetpwent(local)) &&
           (account->pw_uid != uid || strchr("+-", account->pw_name[0])))
        ;
    if (local)
        fclose(local);
    errno = 0;
    /* cppcheck-suppress getpwuidCalled */
    return account ? account : getpwuid(uid);
}

void caller_identify(struct caller *caller)
{
    const char *home = getenv("HOME");

    if (caller->home)
        return;
    const struct passwd *account = find_account();

    if (!account && errno == ENOMEM)
        out_of_memory();
    if (account && account->pw_dir[0] == '/')
        caller->account_home = xstrdup(account->pw_dir);
    if (home && home[0] == '/')
        caller->home = xstrdup(home);
    else if (home && home[0] && caller->cwd)
        caller->home = path_tidy(caller->cwd, home);
    else
        caller->home = xstrdup(caller->account_home ? caller->account_home : "/");
}

char *caller_expand(const struct caller *caller, const char *path)
{
    return path[0] == '~' ? xasprintf("%s%s", caller->home, path + 1) : xstrdup(path);
}

static char *path_from(const struct caller *caller, const char *variable)
{
    const char *value = getenv(variable);

    return value && *value ? path_tidy(caller->cwd ? caller->cwd : "/", value) : NULL;
}

char *caller_temp_base(const struct caller *caller)
{
    char *path = path_from(caller, "TMPDIR");

    return path ? path : xstrdup("/var/tmp");
}

char *caller_state_dir(const struct caller *caller)
{
    char *path = path_from(caller, "SBXRUN_STATE_DIR");

    return path ? path : xasprintf("/tmp/sbxrun-%u", (unsigned)getuid());
}

void caller_free(struct caller *caller)
{
    free(caller->cwd);
    free(caller->home);
    free(caller->account_home);
}
