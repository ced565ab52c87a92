#include "client/follow.h"

#include "base/alloc.h"
#include "client/answer.h"
#include "client/console.h"
#include "supervisor/launch/tempdir.h"

#include <signal.h>

/* How long after a job must have ended its sandbox may stay silent. */
#define LATE_MS 15000

struct follower {
    struct client *client;
    struct console console;
    bool owns_job;
    uint64_t gives_up_at, memory;
    struct result result; /* its status is STATUS_RUNNING until the end */
};

/* The options that the job was started with decide how its output can be shown. */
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

static bool receive(struct follower *follower, struct frame *frame, struct error *err)
{
    struct presenter *presenter = &follower->console.presenter;
    AUTO(control_message_free) struct control_message message = {0};

    if (!connection_decode(&follower->client->connection, frame, &message, err))
        return false;
    if (message.type == TELL_OUTPUT) {
        presenter_add(presenter, message.stream, message.bytes);
    } else if (message.type == TELL_GAP) {
        presenter_skip(presenter, message.stream, message.number);
    } else if (message.type == TELL_MEMORY) {
        follower->memory = message.number;
    } else if (message.type == TELL_RESULT) {
        follower->result = message.result;
        message.result = (struct result){0};
    }
    return true;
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

/* A client that does not own the job leaves instead of ending it. */
static void pass_orders(struct follower *follower, const struct loop *loop)
{
    struct control_message message = {.type = ASK_ORDER};
    struct console *console = &follower->console;

    while (console_next_order(console, loop, &message.order)) {
        if (follower->owns_job)
            control_send(&follower->client->connection.channel, &message, NULL);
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
    struct channel *channel = &follower->client->connection.channel;
    struct console *console = &follower->console;
    AUTO_LOOP struct loop loop = loop_new();
    struct frame frame;

    while (follower->result.status == STATUS_RUNNING) {
        if (channel_next(channel, &frame)) {
            if (!receive(follower, &frame, err))
                return false;
            continue;
        }
        /* While a slow reader keeps us from reading the sandbox, its silence does not count. */
        bool behind = console_is_behind(console) && !console->cancelled_by;
        uint64_t gives_up_at = behind && follower->owns_job ? NEVER : follower->gives_up_at;

        channel_watch(channel, &loop, !behind);
        console_watch(console, &loop);
        loop_wake_at(&loop, channel->ended ? 0 : gives_up_at);
        loop_wait(&loop);
        bool late = loop.now >= gives_up_at, silent = !loop_ready(&loop, channel->fd, POLLIN);

        if (channel->ended || (late && silent && follower->owns_job))
            return connection_lost(&follower->client->connection, err);
        if (late && !follower->owns_job)
            leave_job_running(follower, STATUS_TIMEOUT, 0);
        channel_step(channel, &loop);
        console_step(console, &loop, follower->memory);
        pass_orders(follower, &loop);
    }
    return true;
}

static bool start_job(struct follower *follower, struct error *err)
{
    struct control_message *question = &follower->client->question;
    const struct job_options *options = &question->request.options;
    struct fd_list fds = {0};
    int input;

    if (!console_connect(&follower->console, &question->request, &input, err))
        return false;
    question->meta.ends_only = presenter_needs_ends_only(&follower->console.presenter);
    fd_list_add(&fds, input);
    control_send(&follower->client->connection.channel, question, &fds);
    follower->gives_up_at = clock_after(
        clock_after(clock_after(clock_now(), options->timeout), options->kill_after), LATE_MS);
    return true;
}

static bool open_and_follow(struct follower *follower, uint64_t offset, struct error *err)
{
    const struct client *client = follower->client;
    const struct welcome *welcome = &client->connection.greeting.welcome;
    const struct overlays overlays = {welcome->temp, &welcome->overlays, &welcome->lowers,
                                      welcome->started_at};
    struct presenter *presenter = &follower->console.presenter;

    if (!console_open(&follower->console, &client->merged, err))
        return false;
    presenter->live.offset = offset;
    if (!presenter_open(presenter, client->caller, &welcome->writable, err))
        return false;
    if (follower->owns_job && !start_job(follower, err))
        return false;
    if (!follow(follower, err))
        return false;
    presenter_take_changes(presenter, &overlays, &follower->result);
    return true;
}

int follow_job(struct client *client)
{
    struct follower follower = {.client = client,
                                .owns_job = client->question.type == ASK_RUN,
                                .gives_up_at = clock_after(clock_now(), client->merged.timeout)};
    AUTO(control_message_free) struct control_message begin = {0};
    struct error err;

    if (!follower.owns_job) {
        control_send(&client->connection.channel, &client->question, NULL);
        if (!connection_await(&client->connection, &begin, ANSWER_WITHIN_MS, &err) ||
            !adopt_job_meta(&client->merged, &begin.meta, &err))
            return answer_refusal(&client->merged, client->caller, err.text);
    }

    const char *temp = client->connection.greeting.welcome.temp;
    int held = client->merged.save_changes ? tempdir_hold(temp) : -1;

    if (!open_and_follow(&follower, begin.number, &err)) {
        follower.result.started_at = clock_date();
        result_fail(&follower.result, EXIT_OWN_FAILURE, err.text);
    }
    tempdir_release(&held, temp);
    channel_close(&client->connection.channel);
    int status = console_finish(&follower.console, &follower.result);

    result_free(&follower.result);
    return status;
}
