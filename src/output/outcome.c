#include "output/outcome.h"

#include <inttypes.h>
#include <stdlib.h>

#include "sys/alloc.h"
#include "sys/signals.h"

static void describe_count(uint64_t count, struct buf *out)
{
    buf_printf(out, "%" PRIu64, count);
}

static const struct status_spec {
    const char *name;
    /* For a limit: the exit status, its option, and the words around its value. */
    int exit_status;
    const char *option, *before, *after;
    void (*describe)(uint64_t value, struct buf *out);
} statuses[] = {
    [STATUS_RUNNING] = {.name = "running"},
    [STATUS_EXITED] = {.name = "exited"},
    [STATUS_SIGNALED] = {.name = "signaled"},
    [STATUS_TIMEOUT] = {"timeout", 124, "--timeout", "timed out after ", "", describe_duration},
    [STATUS_MEMORY] = {"memory", 137, "--memory", "memory limit of ", " exceeded", describe_size},
    [STATUS_CPU] = {"cpu", 124, "--cpu-time", "CPU time limit of ", " exceeded", describe_duration},
    [STATUS_PROCS] = {"procs", 137, "--procs", "process limit of ", " exceeded", describe_count},
    [STATUS_IDLE] = {"idle", 124, "--idle-timeout", "no output for ", "", describe_duration},
    [STATUS_CANCELLED] = {.name = "cancelled"},
    [STATUS_ERROR] = {.name = "error"},
};

static const struct {
    enum degraded bit;
    const char *name, *needs;
} protections[] = {
    {DEGRADED_UNIX_SOCKETS, "unix-sockets", "Landlock of Linux 7.1"},
    {DEGRADED_ABSTRACT_SOCKETS, "abstract-sockets", "Landlock of Linux 6.12"},
    {DEGRADED_FIFOS, "fifos", "Landlock of Linux 5.19"},
    {DEGRADED_SECCOMP, "seccomp", "seccomp filters on x86-64 or arm64"},
    {DEGRADED_ROOT_FILES, "root-files",
     "a security policy that lets bwrap's child mount, or a user other than root"},
};

void outcome_fail(struct outcome *outcome, int exit_status, const char *message)
{
    char *copy = xstrdup(message);

    free(outcome->error);
    outcome->error = copy;
    outcome->status = STATUS_ERROR;
    outcome->code = exit_status;
}

int outcome_exit_status(const struct outcome *outcome)
{
    if (outcome->status == STATUS_SIGNALED || outcome->status == STATUS_CANCELLED)
        return 128 + outcome->code;
    return outcome_limit_option(outcome) ? statuses[outcome->status].exit_status : outcome->code;
}

bool outcome_succeeded(const struct outcome *outcome)
{
    return outcome->status == STATUS_EXITED && outcome->code == 0;
}

void outcome_describe(const struct outcome *outcome, struct buf *out)
{
    const struct status_spec *spec = &statuses[outcome->status];
    char name[SIGNAL_NAME_SIZE];

    if (spec->describe) {
        buf_puts(out, spec->before);
        spec->describe(outcome->limit, out);
        buf_puts(out, spec->after);
    } else if (outcome->status == STATUS_EXITED) {
        buf_printf(out, "exit %d", outcome->code);
    } else if (outcome->status == STATUS_SIGNALED) {
        buf_printf(out, "signal %s", signal_name(outcome->code, name));
    } else {
        buf_puts(out, spec->name);
    }
}

const char *outcome_limit_option(const struct outcome *outcome)
{
    return statuses[outcome->status].option;
}

void outcome_free(struct outcome *outcome)
{
    free(outcome->error);
    free(outcome->digest);
    strings_free(&outcome->denied_hosts);
    *outcome = (struct outcome){0};
}

const char *status_name(enum status status)
{
    return statuses[status].name;
}

const char *enforcer_name(enum enforcer enforcer)
{
    static const char *const names[] = {NULL, "cgroup2", "cgroup1", "watchdog"};

    return names[enforcer];
}

void degraded_names(unsigned degraded, struct strings *names)
{
    for (size_t i = 0; i < COUNT(protections); i++)
        if (degraded & protections[i].bit)
            strings_add(names, protections[i].name);
}

void degraded_explain(unsigned degraded, struct buf *out)
{
    const char *separator = "";

    for (size_t i = 0; i < COUNT(protections); i++) {
        if (degraded & protections[i].bit) {
            buf_printf(out, "%s%s (needs %s)", separator, protections[i].name,
                       protections[i].needs);
            separator = ", ";
        }
    }
}

void describe_duration(uint64_t ms, struct buf *out)
{
    static const struct {
        uint64_t ms;
        const char *name;
    } units[] = {{86400000, "d"}, {3600000, "h"}, {60000, "m"}, {1000, "s"}, {1, "ms"}};

    if (ms == 0)
        buf_puts(out, "0s");
    for (size_t i = 0; i < COUNT(units); i++) {
        if (ms >= units[i].ms)
            buf_printf(out, "%" PRIu64 "%s", ms / units[i].ms, units[i].name);
        ms %= units[i].ms;
    }
}

void describe_size(uint64_t bytes, struct buf *out)
{
    static const char *const units[] = {"", "K", "M", "G", "T"};
    uint64_t scale = 1;
    size_t unit = 0;

    for (; unit + 1 < COUNT(units) && bytes / scale >= KIB; unit++)
        scale *= KIB;
    if (bytes % scale == 0)
        buf_printf(out, "%" PRIu64 "%s", bytes / scale, units[unit]);
    else
        buf_printf(out, "%.1f%s", (double)bytes / (double)scale, units[unit]);
}
