#include "init/seccomp.h"

#include "init/jobs.h"
#include "proto/types.h"

#include <linux/net.h>
#include <linux/sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define REFUSE(name, with) .call = CALL_##name, .error = (with)

/* The constants in these rules have the same value under all four ABIs. */
const struct filter_rule seccomp_sandbox_rules[] = {
    /* The caller's keyrings hold secrets, and have no namespace. */
    {REFUSE(add_key, EPERM)},
    {REFUSE(request_key, EPERM)},
    {REFUSE(keyctl, EPERM)},
    /* These expose much of the kernel. Programs fall back when io_uring seems not to exist. */
    {REFUSE(bpf, EPERM)},
    {REFUSE(userfaultfd, EPERM)},
    {REFUSE(perf_event_open, EPERM), .lifted_by = PERMIT_PERF},
    {REFUSE(io_uring_setup, ENOSYS)},
    {REFUSE(io_uring_enter, ENOSYS)},
    {REFUSE(io_uring_register, ENOSYS)},
    /* User namespaces. A filter cannot read the flags of clone3, and libc falls back to clone. */
    {REFUSE(clone, EPERM), .lifted_by = PERMIT_USERNS, .when = WHEN_HAS_BITS,
     .value = CLONE_NEWUSER},
    {REFUSE(unshare, EPERM), .lifted_by = PERMIT_USERNS, .when = WHEN_HAS_BITS,
     .value = CLONE_NEWUSER},
    {REFUSE(setns, EPERM), .lifted_by = PERMIT_USERNS},
    {REFUSE(clone3, ENOSYS), .lifted_by = PERMIT_USERNS},
    /* Mounts. */
    {REFUSE(mount, EPERM), .lifted_by = PERMIT_MOUNTS},
    {REFUSE(open_tree, EPERM), .lifted_by = PERMIT_MOUNTS},
    {REFUSE(move_mount, EPERM), .lifted_by = PERMIT_MOUNTS},
    {REFUSE(fsopen, EPERM), .lifted_by = PERMIT_MOUNTS},
    {REFUSE(fspick, EPERM), .lifted_by = PERMIT_MOUNTS},
    {REFUSE(mount_setattr, EPERM), .lifted_by = PERMIT_MOUNTS},
    {REFUSE(open_tree_attr, EPERM), .lifted_by = PERMIT_MOUNTS},
    /* Typing into a terminal. */
    {REFUSE(ioctl, EPERM), .when = WHEN_EQUALS, .argument = 1, .value = TIOCSTI},
    {REFUSE(ioctl, EPERM), .when = WHEN_EQUALS, .argument = 1, .value = TIOCLINUX},
    /* vsock ignores the network namespace. A filter cannot tell which socket socketcall makes. */
    {REFUSE(socket, EPERM), .lifted_by = PERMIT_SOCKETS, .when = WHEN_EQUALS, .value = AF_VSOCK},
    {REFUSE(socketcall, EPERM), .lifted_by = PERMIT_SOCKETS, .when = WHEN_EQUALS,
     .value = SYS_SOCKET},
    /* The kernel's ciphers, which libraries do without when they seem not to be built in. */
    {REFUSE(socket, EAFNOSUPPORT), .lifted_by = PERMIT_SOCKETS, .when = WHEN_EQUALS,
     .value = AF_ALG},
    /* Setting a limit of pid 1, the init, which a low limit would break. */
    {REFUSE(prlimit64, EPERM), .when = WHEN_EQUALS_AND_SETS_LIMIT, .value = 1},
    {0},
};
_Static_assert(COUNT(seccomp_sandbox_rules) - 1 <= FILTER_MOST_RULES, "too many rules");

/* A job may not change the limit that holds its id. */
const struct filter_rule seccomp_job_rules[] = {
    {REFUSE(setrlimit, EPERM), .when = WHEN_EQUALS, .value = JOB_ID_LIMIT},
    {REFUSE(prlimit64, EPERM), .when = WHEN_EQUALS_AND_SETS_LIMIT, .argument = 1,
     .value = JOB_ID_LIMIT},
    {0},
};

/* If the watcher died, a listener of the job's own could continue the calls that it refuses. */
const struct filter_rule seccomp_watched_rules[] = {
    {REFUSE(seccomp, EBUSY), .when = WHEN_HAS_BITS, .argument = 1,
     .value = SECCOMP_FILTER_FLAG_NEW_LISTENER},
    {0},
};
