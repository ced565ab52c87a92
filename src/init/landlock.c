#include "init/landlock.h"

#include "confine/ruleset.h"

static bool allow(int ruleset, const struct strings *paths, uint64_t access, struct error *err)
{
    for (size_t i = 0; access && i < paths->count; i++)
        if (!ruleset_allow(ruleset, paths->items[i], access, err))
            return false;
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

    AUTO_FD int ruleset = ruleset_create(&handled, err);

    if (ruleset < 0)
        return false;
    /* Sockets made inside the domain need no rule, so no directory gets RESOLVE_UNIX. */
    if (!allow(ruleset, &setup->writable, handled.files & ~ACCESS_RESOLVE_UNIX, err))
        return false;
    if (!allow(ruleset, &setup->sockets, handled.files & ACCESS_RESOLVE_UNIX, err))
        return false;
    return ruleset_enforce(ruleset, err);
}
