#include "client/identity.h"

#include "base/alloc.h"
#include "base/path.h"
#include "base/stall.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

void caller_init(struct caller *caller)
{
    *caller = (struct caller){.uid = getuid(),
                              .gid = getgid(),
                              .variables = environ,
                              .umask = umask(S_IRWXG | S_IRWXO),
                              .cwd = getcwd(NULL, 0)};
    if (!caller->cwd && errno == ENOMEM)
        out_of_memory();
}

/* The file is far quicker than loading the name services, and cannot hang on a network. */
static const struct passwd *find_account(struct caller *caller)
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
    if (account)
        return account;

    GUARD_STALL("the password database");

    /* cppcheck-suppress getgrgidCalled */
    const struct group *group = getgrgid(caller->gid);

    caller->group = xstrdup(group ? group->gr_name : "sandbox");
    errno = 0;
    /* cppcheck-suppress getpwuidCalled */
    return getpwuid(uid);
}

void caller_identify(struct caller *caller)
{
    const char *home = getenv("HOME");
    struct utsname system;

    if (caller->home)
        return;
    const struct passwd *account = find_account(caller);

    if (!account && errno == ENOMEM)
        out_of_memory();
    caller->lacks_var_tmp = access("/var/tmp", W_OK) < 0;
    if (uname(&system) == 0)
        caller->machine = xstrdup(system.nodename);
    if (account) {
        caller->name = xstrdup(account->pw_name);
        caller->shell = xstrdup(account->pw_shell);
    }
    if (account && account->pw_dir[0] == '/')
        caller->account_home = xstrdup(account->pw_dir);
    if (home && home[0] == '/')
        caller->home = xstrdup(home);
    else if (home && home[0] && caller->cwd)
        caller->home = path_tidy(caller->cwd, home);
    else
        caller->home = xstrdup(caller->account_home ? caller->account_home : "/");
}
