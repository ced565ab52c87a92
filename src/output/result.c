#include "output/result.h"

#include "base/alloc.h"
#include "base/signame.h"

#include <inttypes.h>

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
} statuses[STATUS_COUNT] = {
    [STATUS_RUNNING] = {.name = "running"},
    [STATUS_EXITED] = {.name = "exited"},
    [STATUS_SIGNALED] = {.name = "signaled"},
    [STATUS_TIMEOUT] = {"timeout", 124, "--timeout", "timed out after ", "", describe_duration},
    [STATUS_MEMORY] = {"memory", 137, "--memory", "memory limit of ", " exceeded", describe_size},
    [STATUS_CPU] = {"cpu", 124, "--cpu-time", "CPU time limit of ", " exceeded", describe_duration},
    [STATUS_PROCS] = {"procs", 137, "--procs", "process limit of ", " exceeded", describe_count},
    [STATUS_IDLE] = {"idle", 124, "--idle-timeout", "no output for ", "", describe_duration},
    [STATUS_DISK] = {"disk", 137, "--disk", "disk limit of ", " exceeded", describe_size},
    [STATUS_OUTPUT] = {"output", 137, "--output-limit", "output limit of ", " exceeded",
                       describe_size},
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

void result_fail(struct result *result, int exit_status, const char *message)
{
    char *copy = xstrdup(message);

    free(result->error);
    result->error = copy;
    result->status = STATUS_ERROR;
    result->code = exit_status;
}

int result_exit_status(const struct result *result)
{
    if (result->status == STATUS_SIGNALED || result->status == STATUS_CANCELLED)
        return 128 + result->code;
    return result_limit_option(result) ? statuses[result->status].exit_status : result->code;
}

bool result_succeeded(const struct result *result)
{
    return result->status == STATUS_EXITED && result->code == 0;
}

void result_describe(const struct result *result, struct buf *out)
{
    const struct status_spec *spec = &statuses[result->status];
    char name[SIGNAL_NAME_SIZE];

    if (spec->describe) {
        buf_puts(out, spec->before);
        spec->describe(result->limit, out);
        buf_puts(out, spec->after);
    } else if (result->status == STATUS_EXITED) {
        buf_printf(out, "exit %d", result->code);
    } else if (result->status == STATUS_SIGNALED) {
        buf_printf(out, "signal %s", signal_name(result->code, name));
    } else {
        buf_puts(out, spec->name);
    }
}

const char *result_limit_option(const struct result *result)
{
    return result->limit_option ? result->limit_option : statuses[result->status].option;
}

void result_free(struct result *result)
{
    free(result->error);
    free(result->digest);
    free(result->largest);
    strings_free(&result->denied_hosts);
    blocked_free(&result->blocked);
    strings_free(&result->hints);
    strings_free(&result->changes.entries);
    *result = (struct result){0};
}

const char *status_name(enum status status)
{
    return statuses[status].name;
}

const char *enforcer_name(enum enforcer enforcer)
{
    static const char *const names[ENFORCER_COUNT] = {NULL, "cgroup2", "cgroup1", "watchdog"};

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
    for (size_t i = 0, shown = 0; i < COUNT(protections); i++)
        if (degraded & protections[i].bit)
            buf_printf(out, "%s%s (needs %s)", shown++ ? ", " : "", protections[i].name,
                       protections[i].needs);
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
