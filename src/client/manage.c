#include "client/manage.h"

#include "base/process.h"
#include "client/answer.h"
#include "client/connection.h"
#include "client/identity.h"
#include "output/json.h"
#include "supervisor/server/peercred.h"
#include "supervisor/server/server.h"
#include "supervisor/server/statedir.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

/* Removing a large /var/tmp takes a while. */
#define STOPS_WITHIN_MS 30000
#define LISTS_WITHIN_MS 2000

int manage_start(const struct policy *policy, struct caller *caller)
{
    AUTO(connection_close)
    struct connection connection = {.name = policy->call.subject, .channel.fd = -1};
    struct policy grantable = *policy; /* the child's own, to which --grant adds hosts */
    struct error err;

    caller_identify(caller);
    int far, pid = channel_pair(&connection.channel, &far) ? fork() : -1;

    if (pid == 0)
        server_main(&grantable, caller, far);
    if (pid < 0) {
        error_set_errno(&err, "cannot start the sandbox's supervisor");
        return answer_failure(policy, err.text);
    }
    fd_close(&far);
    /* The supervisor has its own deadline for starting. */
    if (connection_await(&connection, &connection.greeting, UNLIMITED, &err))
        return 0;
    channel_close(&connection.channel);
    process_reap_all(pid, clock_after(clock_now(), STOPS_WITHIN_MS));
    return answer_failure(policy, err.text);
}

static bool ends_after(int process, int signal)
{
    process_signal(process, signal);
    process_signal(process, SIGCONT);
    return fd_wait(process, POLLIN, clock_after(clock_now(), STOPS_WITHIN_MS));
}

/* By signals and not by a message, so that it works for any version, and for one that is stuck. */
static bool stop_supervisor(const char *name, int fd, struct error *err)
{
    int pid = peercred_pid(fd);
    AUTO_FD int process = pid ? process_open(pid) : -1;

    /* A supervisor that is just ending has no process any more, and soon hangs up. */
    if (process < 0 && (errno == ESRCH || errno == ENOENT) &&
        fd_wait(fd, 0, clock_after(clock_now(), LISTS_WITHIN_MS)))
        return true;
    if (!pid)
        return fail(err,
                    "the sandbox %s can be stopped only by its own user, from outside any sandbox "
                    "or container",
                    name);
    if (process < 0)
        return fail_errno(err, "cannot stop the sandbox %s", name);
    if (ends_after(process, SIGTERM) || ends_after(process, SIGKILL))
        return true;
    return fail(
        err,
        "the supervisor of %s, process %d, is stuck in the kernel; look for a hung file system",
        name, pid);
}

int manage_stop(const struct policy *policy, struct caller *caller)
{
    const char *name = policy->call.subject;
    AUTO(statedir_close) struct statedir state = {.dir = -1};
    AUTO_FD int fd = -1;
    struct error err;

    if (!statedir_open(&state, caller, false, &err) || !statedir_connect(&state, name, &fd, &err))
        return answer_failure(policy, err.text);
    if (fd < 0)
        return 0;
    if (!stop_supervisor(name, fd, &err))
        return answer_failure(policy, err.text);
    fd_close(&fd);
    /* If the supervisor had to be killed, connecting again clears what it left. */
    if (!statedir_connect(&state, name, &fd, &err))
        return answer_failure(policy, err.text);
    return 0;
}

/* `welcome` is NULL for a sandbox that cannot be asked. */
static void add_row(const char *name, const struct welcome *welcome, bool as_json, struct buf *out)
{
    if (as_json) {
        json_open(out, NULL, '{');
        json_text(out, "name", name);
        if (welcome) {
            json_number(out, "pid", welcome->pid);
            json_date(out, "started_at", welcome->started_at);
            json_number(out, "running_jobs", welcome->running_jobs);
        }
        json_close(out, '}');
    } else if (welcome) {
        buf_printf(out, "%s\tup ", name);
        describe_duration((clock_date() - MIN(clock_date(), welcome->started_at)) / 1000 * 1000,
                          out);
        buf_printf(out, "\t%" PRIu64 " running\n", welcome->running_jobs);
    } else {
        buf_printf(out, "%s\tnot answering, or of another version\n", name);
    }
}

static bool list_one(const struct statedir *state, const char *name, bool as_json, struct buf *out,
                     struct error *err)
{
    struct error unused;
    struct connection connection;
    int fd = -1;

    if (value_name(name, &unused) && !statedir_connect(state, name, &fd, err))
        return false;
    bool greeted = connection_greet(&connection, name, fd, LISTS_WITHIN_MS, &unused);

    if (greeted || !connection.channel.ended)
        add_row(name, greeted ? &connection.greeting.welcome : NULL, as_json, out);
    connection_close(&connection);
    return true;
}

int manage_list(const struct policy *policy, struct caller *caller)
{
    bool as_json = policy->format == FORMAT_JSON;
    AUTO(statedir_close) struct statedir state = {.dir = -1};
    AUTO_STRINGS struct strings names = {0};
    AUTO_BUF struct buf text = {0};
    struct error err;

    if (!statedir_open(&state, caller, false, &err))
        return answer_failure(policy, err.text);
    statedir_names(&state, &names);
    if (as_json)
        json_open(&text, NULL, '[');
    for (size_t i = 0; i < names.count; i++)
        if (!list_one(&state, names.items[i], as_json, &text, &err))
            return answer_failure(policy, err.text);
    if (as_json)
        json_finish(&text, ']');
    return answer_text(&text);
}
