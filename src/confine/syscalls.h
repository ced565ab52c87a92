/* The system calls that a seccomp rule can name, and their numbers under each ABI. */
#pragma once

enum abi { ABI_X86_64, ABI_I386, ABI_ARM64, ABI_ARM32, ABIS };

/* ABI_NATIVE is the ABI that this binary is built for, or ABIS if it is none of the four. */
#if defined(__x86_64__) && defined(__LP64__)
#define ABI_NATIVE ABI_X86_64
#elif defined(__i386__)
#define ABI_NATIVE ABI_I386
#elif defined(__AARCH64EL__)
#define ABI_NATIVE ABI_ARM64
#elif defined(__ARMEL__)
#define ABI_NATIVE ABI_ARM32
#else
#define ABI_NATIVE ABIS
#endif

#define NO_SYSCALL (-1)

/* clang-format off */
#define SYSCALLS(X) /*   x86-64  i386  arm64  arm32 */ \
    X(add_key,           248,    286,  217,   309) \
    X(bpf,               321,    357,  280,   386) \
    X(clone,             56,     120,  220,   120) \
    X(clone3,            435,    435,  435,   435) \
    X(fsopen,            430,    430,  430,   430) \
    X(fspick,            433,    433,  433,   433) \
    X(io_uring_enter,    426,    426,  426,   426) \
    X(io_uring_register, 427,    427,  427,   427) \
    X(io_uring_setup,    425,    425,  425,   425) \
    X(ioctl,             16,     54,   29,    54) \
    X(keyctl,            250,    288,  219,   311) \
    X(mount,             165,    21,   40,    21) \
    X(mount_setattr,     442,    442,  442,   442) \
    X(move_mount,        429,    429,  429,   429) \
    X(open_tree,         428,    428,  428,   428) \
    X(open_tree_attr,    467,    467,  467,   467) \
    X(perf_event_open,   298,    336,  241,   364) \
    X(prlimit64,         302,    340,  261,   369) \
    X(request_key,       249,    287,  218,   310) \
    X(seccomp,           317,    354,  277,   383) \
    X(setns,             308,    346,  268,   375) \
    X(setrlimit,         160,    75,   164,   75) \
    X(socket,            41,     359,  198,   281) \
    X(socketcall,    NO_SYSCALL, 102,  NO_SYSCALL, NO_SYSCALL) \
    X(unshare,           272,    310,  97,    337) \
    X(userfaultfd,       323,    374,  282,   388)
/* clang-format on */

#define AS_CALL(name, ...) CALL_##name,
enum call_name { SYSCALLS(AS_CALL) CALLS };

struct syscall {
    const char *name;
    int numbers[ABIS];
};

extern const struct syscall syscalls[CALLS];
