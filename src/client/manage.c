#include "client/manage.h"

#include "base/process.h"
#include "client/answer.h"
#include "client/connection.h"
#include "client/identity.h"
#include "output/json.h"
#include "supervisor/server/peercred.h"
#include "supervisor/server/server.h"
#include "supervisor/server/statedir.h"
#include "supervisor/server/title.h"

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
        process_fail(&err, "the sandbox's supervisor");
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
static bool stop_supervisor(const char *name, int pid, int process, struct error *err)
{
    if (ends_after(process, SIGTERM) || ends_after(process, SIGKILL))
        return true;
    return fail(
        err,
        "the supervisor of %s, process %d, is stuck in the kernel; look for a hung file system",
        name, pid);
}

static bool stop_by_socket(const struct statedir *state, const char *name, struct error *err)
{
    AUTO_FD int fd = -1;

    if (!statedir_connect(state, name, &fd, err))
        return false;
    if (fd < 0)
        return true;
    uint64_t soon = clock_after(clock_now(), LISTS_WITHIN_MS);
    int pid = peercred_pid(fd);
    AUTO_FD int process = pid ? process_open(pid) : -1;

    /* A supervisor that has just ended has no process any more, and soon hangs up. */
    if (pid && process < 0 && errno == ESRCH && fd_wait(fd, 0, soon))
        return true;
    if (pid && process < 0)
        return fail_errno(err, "cannot stop the sandbox %s", name);
    bool trusted = peercred_is_trusted(fd);

    /* Or else the supervisor would wait for us to read a long welcome. */
    fd_close(&fd);
    if (pid && trusted)
        return stop_supervisor(name, pid, process, err);
    /* One that is just ending has left its namespaces. */
    if (pid && fd_wait(process, POLLIN, soon))
        return true;
    return fail(err,
                "the sandbox %s can be stopped only by its own user, from outside any sandbox or "
                "container",
                name);
}

/* A sandbox that has lost its socket ends by itself, but may not have yet. */
static bool stop_by_title(const struct statedir *state, const char *name, struct error *err)
{
    for (;;) {
        AUTO_FD int process = -1;
        int pid;

        if (!title_find(state, name, &pid, &process, err))
            return false;
        if (process < 0)
            return true;
        if (!stop_supervisor(name, pid, process, err))
            return false;
    }
}

int manage_stop(const struct policy *policy, struct caller *caller)
{
    const char *name = policy->call.subject;
    AUTO(statedir_close) struct statedir state = {.dir = -1};
    AUTO_FD int fd = -1;
    struct error err;

    if (!statedir_open(&state, caller, false, &err))
        return answer_failure(policy, err.text);
    if (!stop_by_socket(&state, name, &err) || !stop_by_title(&state, name, &err))
        return answer_failure(policy, err.text);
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
    const struct channel *channel = &connection.channel;
    /* Only a hang-up without a word says that it has ended. */
    bool hung_up = channel->ended && (channel->cause == 0 || channel->cause == ECONNRESET);

    if (greeted || connection.greeting.type == TELL_REFUSED || !hung_up)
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

    if (!statedir_open(&state, caller, false, &err) || !statedir_names(&state, &names, &err))
        return answer_failure(policy, err.text);
    if (as_json)
        json_open(&text, NULL, '[');
    for (size_t i = 0; i < names.count; i++)
        if (!list_one(&state, names.items[i], as_json, &text, &err))
            return answer_failure(policy, err.text);
    if (as_json)
        json_finish(&text, ']');
    return answer_text(&text);
}
