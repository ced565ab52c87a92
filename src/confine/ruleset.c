#include "confine/ruleset.h"

#include "base/fd.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ASK_VERSION 1
#define RULE_PATH_BENEATH 1

struct __attribute__((packed)) path_rule {
    uint64_t access;
    /* cppcheck-suppress unusedStructMember ; the kernel reads it */
    int32_t fd;
};

int ruleset_version(void)
{
    int version = (int)syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_VERSION);

    /* Not built in, not enabled, or unknown to a container's seccomp filter. */
    if (version < 0 && (errno == ENOSYS || errno == EOPNOTSUPP || errno == EPERM))
        return 0;
    return version;
}

int ruleset_create(const struct ruleset *handled, struct error *err)
{
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, handled, sizeof(*handled), 0);

    if (ruleset < 0)
        error_set_errno(err, "cannot make a Landlock ruleset");
    return ruleset;
}

bool ruleset_allow(int ruleset, const char *path, uint64_t access, struct error *err)
{
    AUTO_FD int fd = open(path, O_PATH | O_CLOEXEC);
    struct path_rule rule = {.access = access, .fd = fd};
    struct stat found;

    if (fd < 0 || fstat(fd, &found) < 0)
        return fail_errno(err, "cannot make a Landlock rule for %s", path);
    if (!S_ISDIR(found.st_mode))
        rule.access &= ~(ACCESS_READ_DIR | ACCESS_REFER | ACCESS_MAKE_AND_REMOVE);
    if (syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0) < 0)
        return fail_errno(err, "cannot make a Landlock rule for %s", path);
    return true;
}

bool ruleset_enforce(int ruleset, struct error *err)
{
    if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return fail_errno(err, "cannot enforce Landlock");
    return true;
}
