#include "policy/caller.h"

#include "base/alloc.h"
#include "base/path.h"

const char *caller_getenv(const struct caller *caller, const char *name)
{
    size_t len = strlen(name);

    for (char *const *each = caller->variables; *each; each++)
        if (strncmp(*each, name, len) == 0 && (*each)[len] == '=')
            return (*each)[len + 1] ? *each + len + 1 : NULL;
    return NULL;
}

void caller_search_path(const struct caller *caller, const char *name, struct strings *dirs)
{
    const char *value = caller_getenv(caller, name);
    AUTO_FREE char *list = xstrdup(value ? value : "");

    for (char *rest = list, *dir; (dir = strsep(&rest, ":"));)
        if (dir[0] == '/')
            strings_add(dirs, dir);
}

char *caller_expand(const struct caller *caller, const char *path)
{
    return path[0] == '~' ? xasprintf("%s%s", caller->home, path + 1) : xstrdup(path);
}

static char *path_from(const struct caller *caller, const char *variable)
{
    const char *value = caller_getenv(caller, variable);

    return value ? path_tidy(caller->cwd ? caller->cwd : "/", value) : NULL;
}

char *caller_temp_base(const struct caller *caller)
{
    char *path = path_from(caller, "TMPDIR");

    return path ? path : xstrdup(caller->lacks_var_tmp ? "/tmp" : "/var/tmp");
}

char *caller_state_dir(const struct caller *caller)
{
    char *path = path_from(caller, "SBXRUN_STATE_DIR");

    return path ? path : xasprintf("/tmp/sbxrun-%u", (unsigned)caller->uid);
}

void caller_free(struct caller *caller)
{
    free(caller->cwd);
    free(caller->home);
    free(caller->account_home);
    free(caller->name);
    free(caller->shell);
    free(caller->group);
    free(caller->machine);
}
