/* The plain values that several processes exchange. The numbers of each enum are on the wire. */
#pragma once

#include "base/base.h"

enum stream { STREAM_OUT, STREAM_ERR };
#define STREAMS 2

/* A limit on output, in bytes or characters. */
struct cap {
    uint64_t size;
    bool in_chars;
};

struct pty_size {
    unsigned columns, rows;
};

enum format { FORMAT_PLAIN, FORMAT_REPORT, FORMAT_JSON, FORMAT_COUNT };
enum keep { KEEP_BOTH, KEEP_HEAD, KEEP_TAIL, KEEP_COUNT };
enum cleaning { CLEANING_NONE, CLEANING_ESCAPES, CLEANING_NORMALIZE, CLEANING_COUNT };
enum enforcer {
    ENFORCER_NONE,
    ENFORCER_CGROUP2,
    ENFORCER_CGROUP1,
    ENFORCER_WATCHDOG,
    ENFORCER_COUNT
};

enum status {
    STATUS_RUNNING, /* nothing is decided yet */
    STATUS_EXITED,
    STATUS_SIGNALED,
    STATUS_TIMEOUT,
    STATUS_MEMORY,
    STATUS_CPU,
    STATUS_PROCS,
    STATUS_IDLE,
    STATUS_DISK,
    STATUS_OUTPUT,
    STATUS_CANCELLED,
    STATUS_ERROR,
    STATUS_COUNT,
};

/* The guards that --permit lifts. */
enum permit {
    PERMIT_MOUNTS = 1 << 0,
    PERMIT_PERF = 1 << 1,
    PERMIT_USERNS = 1 << 2,
    PERMIT_SOCKETS = 1 << 3,
    PERMIT_ALL = (1 << 4) - 1,
};

/* The default protections that a machine may be unable to give. */
enum degraded {
    DEGRADED_UNIX_SOCKETS = 1 << 0,
    DEGRADED_ABSTRACT_SOCKETS = 1 << 1,
    DEGRADED_FIFOS = 1 << 2,
    DEGRADED_SECCOMP = 1 << 3,
    DEGRADED_ROOT_FILES = 1 << 4,
    DEGRADED_ALL = (1 << 5) - 1,
};
