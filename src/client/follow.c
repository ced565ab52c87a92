#include "client/follow.h"

#include "base/alloc.h"
#include "client/console.h"
#include "client/refusal.h"
#include "supervisor/changes.h"

#include <signal.h>

/* How long after a job must have ended its sandbox may stay silent. */
#define LATE_MS 15000

struct follower {
    struct connection *connection;
    struct console console;
    bool owns_job;
    uint64_t gives_up_at, memory;
    struct result result; /* its status is STATUS_RUNNING until the end */
};

static bool adopt_job_meta(struct policy *policy, const struct job_meta *meta, struct error *err)
{
    policy->pty = meta->has_pty;
    if (policy->call.action != ACTION_WAIT)
        return true;
    if (policy_cleaning(policy) > meta->cleaning)
        return fail(
            err, "--wait shows output that is cut already; give --clean or --normalize to --spawn");
    /* The sandbox kept only what the job's own cap needs. A smaller one can be had from that. */
    if (!policy_given(policy, "max-output") ||
        policy->max_output.size >
            meta->cap.size / (policy->max_output.in_chars > meta->cap.in_chars ? UTF8_LONGEST : 1))
        policy->max_output = meta->cap;
    if (!policy_given(policy, "keep"))
        policy->keep = meta->keep;
    policy->clean = policy->normalize = false;
    return true;
}

static bool hear(struct follower *follower, struct frame *frame, struct error *err)
{
    struct presenter *presenter = &follower->console.presenter;
    struct control_message message;
    bool ok = connection_decode(follower->connection, frame, &message, err);

    if (ok && message.type == TELL_OUTPUT) {
        presenter_add(presenter, message.stream, message.bytes);
    } else if (ok && message.type == TELL_GAP) {
        presenter_skip(presenter, message.stream, message.number);
    } else if (ok && message.type == TELL_MEMORY) {
        follower->memory = message.number;
    } else if (ok && message.type == TELL_RESULT) {
        follower->result = message.result;
        message.result = (struct result){0};
    }
    control_message_free(&message);
    return ok;
}

static void leave_job_running(struct follower *follower, enum status status, int code)
{
    follower->result = (struct result){.status = status,
                                       .code = code,
                                       .limit = follower->console.policy->timeout,
                                       .started_at = clock_date()};
    if (status == STATUS_TIMEOUT)
        follower->result.error = xstrdup("only the waiting has ended; the job is still running");
}

/* A mere watcher gives no orders: it leaves, and the job goes on. */
static void pass_orders(struct follower *follower, const struct loop *loop)
{
    struct control_message message = {.type = ASK_ORDER};
    struct console *console = &follower->console;

    while (console_next_order(console, loop, &message.order)) {
        if (follower->owns_job)
            control_send(&follower->connection->channel, &message, NULL);
        else if (message.order.kind == ORDER_CANCEL)
            leave_job_running(follower, STATUS_CANCELLED, (int)message.order.number);
        else if (message.order.kind == ORDER_CLOSE_OUTPUT)
            leave_job_running(follower, STATUS_CANCELLED, SIGPIPE);
        if (message.order.kind == ORDER_CANCEL)
            follower->gives_up_at =
                MIN(follower->gives_up_at,
                    clock_after(clock_after(loop->now, console->policy->kill_after), LATE_MS));
    }
}

static bool follow(struct follower *follower, struct error *err)
{
    struct channel *channel = &follower->connection->channel;
    struct console *console = &follower->console;
    struct frame frame;
    struct loop loop;
    bool ok = true;

    for (loop = loop_new(); ok;) {
        while (ok && follower->result.status == STATUS_RUNNING && channel_next(channel, &frame))
            ok = hear(follower, &frame, err);
        if (!ok || follower->result.status != STATUS_RUNNING)
            break;
        /* While our reader is stalled, the sandbox is not the one that is late. */
        bool behind = console_is_behind(console) && !console->cancelled_by;
        uint64_t gives_up_at = behind && follower->owns_job ? NEVER : follower->gives_up_at;

        channel_watch(channel, &loop, !behind);
        console_watch(console, &loop);
        loop_wake_at(&loop, channel->ended ? 0 : gives_up_at);
        loop_wait(&loop);
        bool silent = !loop_ready(&loop, channel->fd, POLLIN);

        if (channel->ended)
            ok = connection_lost(follower->connection, err);
        else if (loop.now >= gives_up_at && !follower->owns_job)
            leave_job_running(follower, STATUS_TIMEOUT, 0);
        else if (loop.now >= gives_up_at && silent)
            ok = fail(err, "the sandbox %s does not answer; end it with --stop %s",
                      follower->connection->name, follower->connection->name);
        channel_step(channel, &loop);
        console_step(console, &loop, follower->memory);
        pass_orders(follower, &loop);
    }
    loop_free(&loop);
    return ok;
}

static bool start_job(struct follower *follower, struct control_message *question,
                      struct error *err)
{
    const struct job_options *options = &question->request.options;
    struct fd_list fds = {0};
    int input;

    if (!console_connect(&follower->console, &question->request, &input, err))
        return false;
    fd_list_add(&fds, input);
    control_send(&follower->connection->channel, question, &fds);
    follower->gives_up_at = clock_after(
        clock_after(clock_after(clock_now(), options->timeout), options->kill_after), LATE_MS);
    return true;
}

static bool watch_job(struct connection *connection, struct control_message *question,
                      struct policy *policy, uint64_t *offset, struct error *err)
{
    struct control_message begin;

    control_send(&connection->channel, question, NULL);
    bool ok = connection_await(connection, &begin, ANSWER_WITHIN_MS, err) &&
              adopt_job_meta(policy, &begin.meta, err);

    *offset = begin.number;
    control_message_free(&begin);
    return ok;
}

int follow_job(struct connection *connection, struct control_message *question,
               struct policy *policy, struct caller *caller)
{
    struct follower follower = {.connection = connection,
                                .owns_job = question->type == ASK_RUN,
                                .gives_up_at = clock_after(clock_now(), policy->timeout)};
    const struct welcome *welcome = &connection->greeting.welcome;
    struct presenter *presenter = &follower.console.presenter;
    uint64_t offset = 0;
    struct error err;

    if (!follower.owns_job && !watch_job(connection, question, policy, &offset, &err))
        return refusal_answer(policy, caller, err.text);
    bool ok = console_open(&follower.console, policy, &err) &&
              presenter_open(presenter, caller, &welcome->writable, &err) &&
              (!follower.owns_job || start_job(&follower, question, &err));

    presenter->live.offset = offset;
    if (!ok || !follow(&follower, &err)) {
        follower.result.started_at = clock_date();
        result_fail(&follower.result, EXIT_OWN_FAILURE, err.text);
    } else if (presenter_shows_json(presenter)) {
        changes_find(welcome->temp, &welcome->overlays, &welcome->lowers, &follower.result.changes);
    }
    channel_close(&connection->channel);
    int status = console_finish(&follower.console, &follower.result);

    result_free(&follower.result);
    return status;
}
