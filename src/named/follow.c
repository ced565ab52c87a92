#include "named/follow.h"

#include "caller/console.h"
#include "caller/refusal.h"
#include "host/changes.h"
#include "sys/alloc.h"

#include <signal.h>

/* How long after a job must have ended its sandbox may stay silent. */
#define LATE_MS 15000

struct follower {
    struct link *link;
    struct console console;
    bool owns_job;
    uint64_t gives_up_at, memory;
    struct outcome outcome; /* its status is STATUS_RUNNING until the end */
};

static bool adopt_keeping(struct settings *settings, const struct keeping *keeping,
                          struct error *err)
{
    settings->pty = keeping->has_pty;
    if (settings->call.action != ACTION_WAIT)
        return true;
    if (settings_cleaning(settings) > keeping->cleaning)
        return fail(
            err, "--wait shows output that is cut already; give --clean or --normalize to --spawn");
    /* The sandbox kept only what the job's own cap needs. A smaller one can be had from that. */
    if (!settings_given(settings, "max-output") ||
        settings->max_output.size >
            keeping->cap.size /
                (settings->max_output.in_chars > keeping->cap.in_chars ? UTF8_LONGEST : 1))
        settings->max_output = keeping->cap;
    if (!settings_given(settings, "keep"))
        settings->keep = keeping->keep;
    settings->clean = settings->normalize = false;
    return true;
}

static bool hear(struct follower *follower, struct frame *frame, struct error *err)
{
    struct presenter *presenter = &follower->console.presenter;
    struct control_message message;
    bool ok = link_decode(follower->link, frame, &message, err);

    if (ok && message.type == TELL_OUTPUT) {
        presenter_add(presenter, message.stream, message.bytes);
    } else if (ok && message.type == TELL_GAP) {
        presenter_skip(presenter, message.stream, message.number);
    } else if (ok && message.type == TELL_MEMORY) {
        follower->memory = message.number;
    } else if (ok && message.type == TELL_OUTCOME) {
        follower->outcome = message.outcome;
        message.outcome = (struct outcome){0};
    }
    control_message_free(&message);
    return ok;
}

static void leave_job_running(struct follower *follower, enum status status, int code)
{
    follower->outcome = (struct outcome){.status = status,
                                         .code = code,
                                         .limit = follower->console.settings->timeout,
                                         .started_at = clock_date()};
    if (status == STATUS_TIMEOUT)
        follower->outcome.error = xstrdup("only the waiting has ended; the job is still running");
}

/* A mere watcher gives no orders: it leaves, and the job goes on. */
static void pass_orders(struct follower *follower, const struct loop *loop)
{
    struct control_message message = {.type = ASK_ORDER};
    struct console *console = &follower->console;

    while (console_next_order(console, loop, &message.order)) {
        if (follower->owns_job)
            control_send(&follower->link->channel, &message, NULL);
        else if (message.order.kind == ORDER_CANCEL)
            leave_job_running(follower, STATUS_CANCELLED, (int)message.order.number);
        else if (message.order.kind == ORDER_CLOSE_OUTPUT)
            leave_job_running(follower, STATUS_CANCELLED, SIGPIPE);
        if (message.order.kind == ORDER_CANCEL)
            follower->gives_up_at =
                MIN(follower->gives_up_at,
                    clock_after(clock_after(loop->now, console->settings->kill_after), LATE_MS));
    }
}

static bool follow(struct follower *follower, struct error *err)
{
    struct channel *channel = &follower->link->channel;
    struct console *console = &follower->console;
    struct frame frame;
    struct loop loop;
    bool ok = true;

    for (loop_init(&loop); ok;) {
        while (ok && follower->outcome.status == STATUS_RUNNING && channel_next(channel, &frame))
            ok = hear(follower, &frame, err);
        if (!ok || follower->outcome.status != STATUS_RUNNING)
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
            ok = link_lost(follower->link, err);
        else if (loop.now >= gives_up_at && !follower->owns_job)
            leave_job_running(follower, STATUS_TIMEOUT, 0);
        else if (loop.now >= gives_up_at && silent)
            ok = fail(err, "the sandbox %s does not answer; end it with --stop %s",
                      follower->link->name, follower->link->name);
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
    const struct job_terms *terms = &question->request.terms;
    struct frame fds = {0};
    int input;

    if (!console_connect(&follower->console, &question->request, &input, err))
        return false;
    frame_add_fd(&fds, input);
    control_send(&follower->link->channel, question, &fds);
    follower->gives_up_at = clock_after(
        clock_after(clock_after(clock_now(), terms->timeout), terms->kill_after), LATE_MS);
    return true;
}

static bool watch_job(struct link *link, struct control_message *question,
                      struct settings *settings, uint64_t *offset, struct error *err)
{
    struct control_message begin;

    control_send(&link->channel, question, NULL);
    bool ok = link_await(link, &begin, LINK_PATIENCE_MS, err) &&
              adopt_keeping(settings, &begin.keeping, err);

    *offset = begin.number;
    control_message_free(&begin);
    return ok;
}

int follow_job(struct link *link, struct control_message *question, struct settings *settings,
               struct caller *caller)
{
    struct follower follower = {.link = link,
                                .owns_job = question->type == ASK_RUN,
                                .gives_up_at = clock_after(clock_now(), settings->timeout)};
    const struct welcome *welcome = &link->greeting.welcome;
    struct presenter *presenter = &follower.console.presenter;
    uint64_t offset = 0;
    struct error err;

    if (!follower.owns_job && !watch_job(link, question, settings, &offset, &err))
        return refusal_answer(settings, caller, err.text);
    bool ok = console_open(&follower.console, settings, &err) &&
              presenter_open(presenter, caller, &welcome->writable, &err) &&
              (!follower.owns_job || start_job(&follower, question, &err));

    presenter->live.offset = offset;
    if (!ok || !follow(&follower, &err)) {
        follower.outcome.started_at = clock_date();
        outcome_fail(&follower.outcome, EXIT_OWN_FAILURE, err.text);
    } else if (presenter_shows_json(presenter)) {
        changes_find(welcome->temp, &welcome->overlays, &welcome->lowers, &presenter->changes);
    }
    channel_close(&link->channel);
    int status = console_finish(&follower.console, &follower.outcome);

    outcome_free(&follower.outcome);
    return status;
}
