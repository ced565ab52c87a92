/* How a job ended and what it used: all of a result but the output itself. */
#ifndef OUTPUT_OUTCOME_H
#define OUTPUT_OUTCOME_H

#include "output/capture.h"
#include "sys/strings.h"

enum status {
    STATUS_RUNNING, /* nothing is decided yet */
    STATUS_EXITED,
    STATUS_SIGNALED,
    STATUS_TIMEOUT,
    STATUS_MEMORY,
    STATUS_CPU,
    STATUS_PROCS,
    STATUS_IDLE,
    STATUS_CANCELLED,
    STATUS_ERROR,
};

enum enforcer { ENFORCER_NONE, ENFORCER_CGROUP2, ENFORCER_CGROUP1, ENFORCER_WATCHDOG };

/* The default protections that a machine may be unable to give. */
enum degraded {
    DEGRADED_UNIX_SOCKETS = 1 << 0,
    DEGRADED_ABSTRACT_SOCKETS = 1 << 1,
    DEGRADED_FIFOS = 1 << 2,
    DEGRADED_SECCOMP = 1 << 3,
    DEGRADED_ROOT_FILES = 1 << 4,
    DEGRADED_ALL = (1 << 5) - 1,
};

#define DENIED_HOSTS_KEPT 100

struct outcome {
    enum status status;
    int code;            /* the exit code, the signal, or for an error sbxrun's exit status */
    uint64_t limit;      /* the value of the limit that decided the status */
    uint64_t started_at; /* a date */
    uint64_t wall_ms, cpu_ms, peak_memory;
    uint64_t bytes[STREAMS];
    enum enforcer enforcer;
    unsigned degraded;
    char *error, *digest; /* or NULL */
    struct strings denied_hosts;
};

/* Makes it an error with this message and exit status. */
void outcome_fail(struct outcome *outcome, int exit_status, const char *message);
int outcome_exit_status(const struct outcome *outcome);
bool outcome_succeeded(const struct outcome *outcome);
/* Such as "exit 0" or "timed out after 5s". */
void outcome_describe(const struct outcome *outcome, struct buf *out);
/* The option that set the limit which ended the job, or NULL. */
const char *outcome_limit_option(const struct outcome *outcome);
void outcome_free(struct outcome *outcome);

const char *status_name(enum status status);
/* NULL for none. */
const char *enforcer_name(enum enforcer enforcer);
void degraded_names(unsigned degraded, struct strings *names);
/* What each of these protections needs, in one line. */
void degraded_explain(unsigned degraded, struct buf *out);

/* As people would write them: "1m30s", "64M". */
void describe_duration(uint64_t ms, struct buf *out);
void describe_size(uint64_t bytes, struct buf *out);

#endif
