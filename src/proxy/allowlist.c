#include "proxy/allowlist.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#define WRITING (O_ACCMODE | O_CREAT | O_TRUNC)

/* clang-format off */
#define ANY(name) {.number = SYS_##name}
#define MASKED(name, index, bits, wanted) {SYS_##name, (index), (bits), (wanted)}
#define ONLY(name, index, wanted) MASKED(name, index, UINT32_MAX, wanted)
/* Commands 0 to 7 are for flags and locks. F_SETOWN, which is 8, could signal another process. */
#define FCNTL(name) MASKED(name, 1, ~7U, 0), ONLY(name, 1, F_DUPFD_CLOEXEC), \
    ONLY(name, 1, F_GETPIPE_SZ), ONLY(name, 1, F_SETPIPE_SZ)

const struct filter_pass proxy_allowlist[] = {
    /* Descriptors. */
    ANY(read), ANY(write), ANY(splice), ANY(ppoll), ANY(close), ANY(readv), ANY(writev),
    ANY(pread64), ANY(lseek), ANY(pipe2), FCNTL(fcntl),
    ONLY(ioctl, 1, FIONREAD), ONLY(ioctl, 1, FIONBIO),
    /* Sockets. Netlink and the two ioctls tell of the host's interfaces. */
    ONLY(socket, 0, AF_INET), ONLY(socket, 0, AF_INET6), ONLY(socket, 0, AF_UNIX),
    ONLY(socket, 0, AF_NETLINK), ONLY(ioctl, 1, SIOCGIFINDEX), ONLY(ioctl, 1, SIOCGIFNAME),
    ANY(accept4), ANY(bind), ANY(connect), ANY(listen), ANY(shutdown), ANY(getpeername),
    ANY(getsockname), ANY(getsockopt), ANY(setsockopt), ANY(recvfrom), ANY(recvmsg), ANY(sendto),
    ANY(sendmsg), ANY(sendmmsg),
    /* Reading files. */
    MASKED(openat, 2, WRITING, 0), ANY(faccessat), ANY(getdents64), ANY(readlinkat), ANY(statx),
    /* Memory and threads. A filter cannot read the flags of clone3, and libc falls back to clone. */
    ANY(brk), ANY(madvise), ANY(mprotect), ANY(mremap), ANY(munmap),
    MASKED(clone, 0, CLONE_THREAD, CLONE_THREAD), ANY(exit), ANY(exit_group), ANY(futex), ANY(rseq),
    ANY(set_robust_list), ANY(sched_getaffinity), ANY(sched_yield),
    ANY(restart_syscall), ANY(rt_sigaction), ANY(rt_sigprocmask), ANY(rt_sigreturn),
    ANY(sigaltstack),
    /* Questions about itself. */
    ANY(clock_gettime), ANY(clock_nanosleep), ANY(gettimeofday), ANY(getrandom), ANY(uname),
    ANY(getpid), ANY(gettid), ANY(getuid), ANY(geteuid), ANY(getgid), ANY(getegid),
    {SYS_prlimit64, 0, UINT32_MAX, 0},

    /* The same calls, under the names that only some ABIs have. */
#ifdef SYS_open
    MASKED(open, 1, WRITING, 0), ANY(poll), ANY(access), ANY(readlink), ANY(stat), ANY(lstat),
#endif
#ifdef SYS_newfstatat
    ANY(mmap), ANY(fstat), ANY(newfstatat),
#endif
#ifdef SYS_mmap2
    ANY(mmap2), ANY(fstat64), ANY(fstatat64), ANY(stat64), ANY(_llseek), FCNTL(fcntl64),
    ANY(clock_gettime64), ANY(futex_time64), ANY(ppoll_time64), ANY(getuid32), ANY(geteuid32),
    ANY(getgid32), ANY(getegid32),
#endif
#ifdef SYS_send
    ANY(send), ANY(recv),
#endif
#ifdef SYS_socketcall
    ANY(socketcall),
#endif
};
/* clang-format on */

const size_t proxy_allowlist_count = COUNT(proxy_allowlist);
_Static_assert(COUNT(proxy_allowlist) <= FILTER_MOST_PASSES, "too many calls");
