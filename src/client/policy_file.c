#include "client/policy_file.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/resolve.h"
#include "policy/parse.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define LARGEST MIB
#define ENDS_WITHIN_MS 1000

static bool read_bounded(const char *path, struct buf *bytes, struct error *err)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    uint64_t deadline = clock_after(clock_now(), ENDS_WITHIN_MS);
    bool ok = fd >= 0 || fail_errno(err, "cannot open it");

    for (ssize_t len = 1; ok && len != 0;) {
        /* A file is always ready, so a slow disk does not make it late. */
        if (!fd_wait(fd, POLLIN, deadline))
            ok = fail(err, "it did not end within a second; name a regular file");
        else if ((len = read(fd, buf_reserve(bytes, 64 * KIB), 64 * KIB)) >= 0)
            buf_commit(bytes, (size_t)len);
        else if (!fd_should_retry())
            ok = fail_errno(err, "cannot read it");
        if (bytes->len > LARGEST)
            ok = fail(err, "it is over 1 MiB, which no policy needs; check the name");
    }
    fd_close(&fd);
    return ok;
}

/* A pipe, as from <(...), is in no directory. Its relative paths are the caller's. */
static bool find_base(const char *path, const char *cwd, char **base, struct error *err)
{
    bool is_descriptor =
        path_within(path, "/proc") || (path_within(path, "/dev") && !path_within(path, "/dev/shm"));
    char *parent = path_parent(path);
    struct resolved dir;
    struct stat file;
    bool ok = (resolve(parent, &dir) && stat(path, &file) == 0) ||
              fail_errno(err, "cannot find its directory");
    const char *found = ok && S_ISREG(file.st_mode) && !is_descriptor ? dir.path : cwd;

    *base = found ? xstrdup(found) : NULL;
    resolved_free(&dir);
    free(parent);
    return ok;
}

bool policy_file_load(struct policy *policy, const struct caller *caller, struct error *err)
{
    char *path = caller_expand(caller, policy->call.policy), *base = NULL;
    struct buf bytes = {0};
    bool ok = ((read_bounded(path, &bytes, err) && find_base(path, caller->cwd, &base, err)) ||
               fail(err, "policy %s: %s", path, err->text)) &&
              policy_parse(policy, buf_span(&bytes), path, base, err);

    buf_free(&bytes);
    free(base);
    free(path);
    return ok;
}
