#include "confine/syscalls.h"

#define AS_ROW(name, ...) [CALL_##name] = {#name, {__VA_ARGS__}},
const struct syscall syscalls[CALLS] = {SYSCALLS(AS_ROW)};

/*
 * Check the native numbers against the system's headers. These may be older than a call, so each
 * SYS_name is first declared as NO_SYSCALL, and the header's macro then hides that declaration.
 */
#define AS_FALLBACK(name, ...) SYS_##name = NO_SYSCALL,
enum { SYSCALLS(AS_FALLBACK) };

#include <sys/syscall.h>

#define AGREES(abi, number, header)                                                                \
    (ABI_NATIVE != (abi) || (header) == NO_SYSCALL || (header) == (number))
#define AS_CHECK(name, x86_64, x86_32, arm64, arm32)                                               \
    _Static_assert(                                                                                \
        AGREES(ABI_X86_64, x86_64, SYS_##name) && AGREES(ABI_I386, x86_32, SYS_##name) &&          \
            AGREES(ABI_ARM64, arm64, SYS_##name) && AGREES(ABI_ARM32, arm32, SYS_##name),          \
        "the number of " #name " differs from <sys/syscall.h>");
SYSCALLS(AS_CHECK) /* NOLINT(misc-redundant-expression): the two sides are meant to be equal */
