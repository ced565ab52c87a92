#include "init/landlock.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's ABI, spelled out because the build machine's headers may be older. */
#define ACCESS_WRITE_FILE (UINT64_C(1) << 1)
#define ACCESS_MAKE_AND_REMOVE (UINT64_C(0x1ff) << 4)
#define ACCESS_REFER (UINT64_C(1) << 13)
#define ACCESS_TRUNCATE (UINT64_C(1) << 14)
#define ACCESS_RESOLVE_UNIX (UINT64_C(1) << 16)
#define SCOPE_ABSTRACT_SOCKETS (UINT64_C(1) << 0)
#define RULE_PATH_BENEATH 1

struct ruleset {
    /* cppcheck-suppress unusedStructMember ; the kernel reads it */
    uint64_t files, network, scopes;
};

struct __attribute__((packed)) path_rule {
    uint64_t access;
    /* cppcheck-suppress unusedStructMember ; the kernel reads it */
    int32_t fd;
};

static bool allow(int ruleset, const struct strings *paths, uint64_t access, struct error *err)
{
    for (size_t i = 0; access && i < paths->count; i++) {
        AUTO_FD int fd = open(paths->items[i], O_PATH | O_CLOEXEC);
        struct path_rule rule = {.access = access, .fd = fd};
        struct stat found;

        if (fd < 0 || fstat(fd, &found) < 0)
            return fail_errno(err, "cannot make a Landlock rule for %s", paths->items[i]);
        if (!S_ISDIR(found.st_mode))
            rule.access &= ~(ACCESS_REFER | ACCESS_MAKE_AND_REMOVE);
        if (syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0) < 0)
            return fail_errno(err, "cannot make a Landlock rule for %s", paths->items[i]);
    }
    return true;
}

bool landlock_confine(const struct setup *setup, struct error *err)
{
    struct ruleset handled = {0};

    /* A domain that handles any file access forbids mounts. Without REFER it forbids renames. */
    if (setup->landlock >= LANDLOCK_WITH_RENAMES && !(setup->permit & PERMIT_MOUNTS))
        handled.files = ACCESS_WRITE_FILE | ACCESS_MAKE_AND_REMOVE | ACCESS_REFER;
    if (setup->landlock >= LANDLOCK_WITH_TRUNCATION && handled.files)
        handled.files |= ACCESS_TRUNCATE;
    if (setup->landlock >= LANDLOCK_WITH_SOCKET_PATHS && handled.files)
        handled.files |= ACCESS_RESOLVE_UNIX;
    if (setup->landlock >= LANDLOCK_WITH_SCOPES)
        handled.scopes = SCOPE_ABSTRACT_SOCKETS;
    if (!handled.files && !handled.scopes)
        return true;

    AUTO_FD int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);

    if (ruleset < 0)
        return fail_errno(err, "cannot make a Landlock ruleset");
    /* Sockets made inside the domain need no rule, so no directory gets RESOLVE_UNIX. */
    if (!allow(ruleset, &setup->writable, handled.files & ~ACCESS_RESOLVE_UNIX, err))
        return false;
    if (!allow(ruleset, &setup->sockets, handled.files & ACCESS_RESOLVE_UNIX, err))
        return false;
    if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return fail_errno(err, "cannot enforce Landlock");
    return true;
}
