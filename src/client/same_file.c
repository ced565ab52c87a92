#include "client/same_file.h"

#include "base/alloc.h"
#include "base/fd.h"
#include "base/resolve.h"
#include "base/stall.h"

/* A file, or for one that does not exist, the nearest directory that does and the path from it. */
struct location {
    struct stat existing;
    char *rest;
};

static void location_free(struct location *location)
{
    free(location->rest);
}

static bool locate(const char *path, struct location *location)
{
    GUARD_STALL(path);
    AUTO_RESOLVED struct resolved found = {0};

    /* Only the kernel can follow a link such as /dev/stdin. */
    if (stat(path, &location->existing) == 0) {
        location->rest = xstrdup("");
        return true;
    }
    if (!resolve(path, &found))
        return false;
    const char *rest = found.path + found.existing;

    location->rest = xstrdup(rest + strspn(rest, "/"));
    found.path[found.existing] = '\0';
    return stat(found.path, &location->existing) == 0;
}

bool same_file(const struct caller *caller, const char *path, const char *other)
{
    AUTO(location_free) struct location first = {0};
    AUTO(location_free) struct location second = {0};

    if (!path || !other)
        return false;
    AUTO_FREE char *first_path = caller_expand(caller, path);
    AUTO_FREE char *second_path = caller_expand(caller, other);

    if (path_is_same(first_path, second_path))
        return true;
    if (!locate(first_path, &first) || !locate(second_path, &second))
        return !path_is_missing(errno) && errno != EACCES;
    return file_is_same(&first.existing, &second.existing) && strcmp(first.rest, second.rest) == 0;
}

const char *same_file_as_policy(const struct caller *caller, const struct call *call,
                                const char *path)
{
    for (size_t i = 0; i < call->policy_files.count; i++)
        if (same_file(caller, path, call->policy_files.items[i]))
            return call->policy_files.items[i];
    return same_file(caller, path, call->policy) ? call->policy : NULL;
}

static bool differ(const char *option, const char *path, const char *other_option, const char *same,
                   struct error *err)
{
    return !same || fail(err, "%s %s and %s %s name the same file; give each its own", option, path,
                         other_option, same);
}

bool same_file_refuse(const struct policy *policy, const struct caller *caller, struct error *err)
{
    const char *result = policy->result, *output = policy->save_output;

    return differ("--result", result, "--save-output",
                  same_file(caller, result, output) ? output : NULL, err) &&
           differ("--result", result, "--policy",
                  same_file_as_policy(caller, &policy->call, result), err) &&
           differ("--save-output", output, "--policy",
                  same_file_as_policy(caller, &policy->call, output), err);
}
