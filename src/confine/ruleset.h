/* Landlock's calls. Once a ruleset is in force, what it handles is denied unless a rule allows it.
 */
#pragma once

#include "base/error.h"

/* The kernel's ABI, spelled out because the build machine's headers may be older. */
#define ACCESS_EXECUTE (UINT64_C(1) << 0)
#define ACCESS_WRITE_FILE (UINT64_C(1) << 1)
#define ACCESS_READ_FILE (UINT64_C(1) << 2)
#define ACCESS_READ_DIR (UINT64_C(1) << 3)
#define ACCESS_MAKE_AND_REMOVE (UINT64_C(0x1ff) << 4)
#define ACCESS_REFER (UINT64_C(1) << 13)
#define ACCESS_TRUNCATE (UINT64_C(1) << 14)
#define ACCESS_RESOLVE_UNIX (UINT64_C(1) << 16)
#define SCOPE_ABSTRACT_SOCKETS (UINT64_C(1) << 0)
#define SCOPE_SIGNALS (UINT64_C(1) << 1)

struct ruleset {
    /* cppcheck-suppress unusedStructMember ; the kernel reads it */
    uint64_t files, network, scopes;
};

/* The kernel's version of Landlock: 0 if it offers none, or -1 if that cannot be told. */
int ruleset_version(void);
/* A descriptor, or -1. */
int ruleset_create(const struct ruleset *handled, struct error *err);
/* Allows this access to a file, or to all beneath a directory. On failure errno says why too. */
bool ruleset_allow(int ruleset, const char *path, uint64_t access, struct error *err);
bool ruleset_enforce(int ruleset, struct error *err);
