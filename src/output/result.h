/* How a job ended and what it used: all of a result but the output itself. */
#pragma once

#include "base/buf.h"
#include "base/strings.h"
#include "output/blocked.h"
#include "proto/types.h"

enum change { CHANGE_ADDED = 'a', CHANGE_MODIFIED = 'm', CHANGE_DELETED = 'd' };

/* What the overlays hold. Each entry is the letter of an enum change, then a path. */
struct changes {
    struct strings entries;
    bool truncated;
};

#define DENIED_HOSTS_KEPT 100

struct result {
    enum status status;
    int code;            /* the exit code, the signal, or for an error sbxrun's exit status */
    uint64_t limit;      /* the value of the limit that decided the status */
    uint64_t started_at; /* a date */
    uint64_t wall_ms, cpu_ms, peak_memory;
    uint64_t bytes[STREAMS];
    enum enforcer enforcer;
    unsigned degraded;
    char *error, *digest; /* or NULL */
    char *largest;        /* the name of the largest process that a sample saw, or NULL */
    struct strings denied_hosts;
    struct blocked blocked;
    /* The client adds the rest. */
    const char *limit_option; /* if the limit came from another option than the usual one */
    bool truncated;
    struct strings hints;
    struct changes changes;
};

/* Makes it an error with this message and exit status. */
void result_fail(struct result *result, int exit_status, const char *message);
int result_exit_status(const struct result *result);
bool result_succeeded(const struct result *result);
/* Such as "exit 0" or "timed out after 5s". */
void result_describe(const struct result *result, struct buf *out);
/* The option that set the limit which ended the job, or NULL. */
const char *result_limit_option(const struct result *result);
void result_free(struct result *result);

const char *status_name(enum status status);
/* NULL for none. */
const char *enforcer_name(enum enforcer enforcer);
void degraded_names(unsigned degraded, struct strings *names);
/* What each of these protections needs, in one line. */
void degraded_explain(unsigned degraded, struct buf *out);

/* As people would write them: "1m30s", "64M". */
void describe_duration(uint64_t ms, struct buf *out);
void describe_size(uint64_t bytes, struct buf *out);
