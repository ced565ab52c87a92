#include "client/policy_file.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/resolve.h"
#include "base/stall.h"
#include "policy/parse.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#define LARGEST_POLICY MIB
#define POLICY_ENDS_WITHIN_MS 1000
#define MOST_FILES 16

/* A file that is being read. */
struct reading {
    const struct caller *caller;
    const struct reading *includer; /* or NULL */
    struct stat file;
};

static bool read_bounded(const char *path, struct buf *bytes, struct error *err)
{
    uint64_t deadline = clock_after(clock_now(), POLICY_ENDS_WITHIN_MS);
    AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    if (fd < 0)
        return fail_errno(err, "cannot open it");
    for (ssize_t len = 1; len != 0;) {
        /* A regular file is always ready, so a slow disk does not miss the deadline. */
        if (!fd_wait(fd, POLLIN, deadline))
            return fail(err, "it did not end within a second; name a regular file");
        len = read(fd, buf_reserve(bytes, 64 * KIB), 64 * KIB);
        if (len < 0 && !fd_should_retry())
            return fail_errno(err, "cannot read it");
        buf_commit(bytes, (size_t)MAX(len, 0));
        if (bytes->len > LARGEST_POLICY)
            return fail(err, "it is over 1 MiB, which no policy needs; check the name");
    }
    return true;
}

static bool names_a_descriptor(const char *path)
{
    return path_within(path, "/proc") ||
           (path_within(path, "/dev") && !path_within(path, "/dev/shm"));
}

static bool load(struct policy *policy, const struct policy_file *from, const char *spelled,
                 struct error *err)
{
    const struct reading *includer = from->context;
    struct reading reading = {.caller = includer->caller, .includer = includer};
    AUTO_FREE char *path = caller_expand(reading.caller, spelled);
    GUARD_STALL(path);
    AUTO_FREE char *parent = path_parent(path);
    AUTO_RESOLVED struct resolved dir = {0};
    AUTO_BUF struct buf bytes = {0};

    strings_add(&policy->call.policy_files, spelled);
    if (policy->call.policy_files.count > MOST_FILES)
        return fail(err, "include %s: a policy may have %d files; merge some", path, MOST_FILES);
    if (!read_bounded(path, &bytes, err))
        return fail(err, "policy %s: %s%s", path, err->text,
                    includer->includer ? "; mend or remove this include" : "");
    if (!resolve(parent, &dir) || stat(path, &reading.file) < 0)
        return fail_errno(err, "policy %s: cannot find its directory", path);
    for (const struct reading *each = includer; each->includer; each = each->includer)
        if (file_is_same(&each->file, &reading.file))
            return fail(err, "include %s: the files include each other in a loop; remove this line",
                        path);

    /* A pipe, as from <(...), is in no directory. Its relative paths are the caller's. */
    bool in_dir = S_ISREG(reading.file.st_mode) && !names_a_descriptor(path);
    const struct policy_file file = {path, in_dir ? dir.path : reading.caller->cwd, load, &reading};

    return policy_parse_file(policy, buf_span(&bytes), &file, err);
}

bool policy_file_load(struct policy *policy, const struct caller *caller, struct error *err)
{
    const struct reading command_line = {.caller = caller};

    return load(policy, &(struct policy_file){.context = &command_line}, policy->call.policy, err);
}
