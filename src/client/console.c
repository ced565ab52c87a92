#include "client/console.h"

#include "base/alloc.h"
#include "base/signals.h"

#include <signal.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

/* What a full-screen program would have undone, had it not been killed. */
#define TERMINAL_RESET                                                                             \
    "\033[0m\033[?25h\033[?1l\033[?1000l\033[?1002l\033[?1003l\033[?2004l\033[?1047l"

bool console_open(struct console *console, const struct policy *policy, struct error *err)
{
    *console =
        (struct console){.policy = policy, .cancels = -1, .terminal_signals = -1, .wake_at = NEVER};
    stdin_relay_init(&console->stdin_relay);
    presenter_init(&console->presenter, policy);
    /* Being stopped for touching the terminal would leave the sandbox running unwatched. */
    signal(SIGTTIN, SIG_IGN);
    signal(SIGTTOU, SIG_IGN);
    signal(SIGCONT, SIG_DFL);
    signal(SIGWINCH, SIG_DFL);
    console->cancels = signals_open(signals_that_cancel);
    console->terminal_signals = signals_open((const int[]){SIGTSTP, SIGCONT, SIGWINCH, 0});
    if (console->cancels < 0 || console->terminal_signals < 0)
        return fail_errno(err, "cannot watch for signals");
    return true;
}

static bool follows_window(const struct console *console)
{
    return console->policy->interactive && !policy_given(console->policy, "pty-size");
}

bool console_connect(struct console *console, struct job_request *request, int *input,
                     struct error *err)
{
    const struct policy *policy = console->policy;
    struct presenter *presenter = &console->presenter;

    *input = -1;
    if (policy->format == FORMAT_PLAIN && presenter->writer.same_file)
        request->options.merge = true;
    request->options.measure = presenter_shows_json(presenter) || presenter->statusline.wanted ||
                               policy->memory != UNLIMITED;
    advisory_learn(&presenter->advisory, &request->command);
    if (follows_window(console))
        terminal_size(STDIN_FILENO, &request->command.size);
    if (policy->no_stdin)
        return true;
    if (policy->interactive && !terminal_make_raw(&console->terminal, err))
        return false;
    return stdin_relay_open(&console->stdin_relay, policy->interactive, input, err);
}

/* Whether the job has yet to be told of a failed write. In JSON, both streams go to stdout. */
static bool reader_just_left(const struct console *console, enum stream stream)
{
    const struct writer *writer = &console->presenter.writer;
    bool one_reader = writer->same_file || console->policy->format == FORMAT_JSON;
    int error = writer->ends[one_reader ? STREAM_OUT : stream].error;

    return console->presenter.is_live && !console->reader_left[stream] && error &&
           (error != EBADF || one_reader || stream == STREAM_OUT);
}

void console_watch(const struct console *console, struct loop *loop)
{
    loop_watch(loop, console->cancels, POLLIN);
    loop_watch(loop, console->terminal_signals, POLLIN);
    stdin_relay_watch(&console->stdin_relay, loop);
    presenter_watch(&console->presenter, loop);
    if (reader_just_left(console, STREAM_OUT) || reader_just_left(console, STREAM_ERR))
        loop_wake_at(loop, 0);
}

void console_step(struct console *console, const struct loop *loop, uint64_t memory)
{
    stdin_relay_step(&console->stdin_relay, loop);
    presenter_step(&console->presenter, loop, memory);
}

/* The timeout runs on while we are stopped, so a timer continues us when it is due. */
static void suspend(struct console *console)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    const struct itimerspec due = {.it_interval.tv_sec = 1,
                                   .it_value.tv_sec = (time_t)(console->wake_at / 1000000),
                                   .it_value.tv_nsec = (long)(console->wake_at % 1000000) * 1000};
    timer_t timer;
    bool timed = console->wake_at != NEVER && timer_create(CLOCK_BOOTTIME, &event, &timer) == 0;

    statusline_erase(&console->presenter.statusline, &console->presenter.writer);
    terminal_suspend(&console->terminal);
    if (timed)
        timer_settime(timer, TIMER_ABSTIME, &due, NULL);
    signal_self(SIGTSTP);
    if (timed)
        timer_delete(timer);
    terminal_resume(&console->terminal);
}

static bool next_terminal_order(struct console *console, struct order *order)
{
    for (int number; (number = signals_next(console->terminal_signals));) {
        if (number == SIGTSTP) {
            console->suspending = true;
            *order = (struct order){.kind = ORDER_SIGNAL, .number = SIGSTOP};
            return true;
        }
        if (number == SIGCONT)
            terminal_resume(&console->terminal);
        if (follows_window(console)) {
            *order = (struct order){.kind = ORDER_RESIZE, .size = console->policy->pty_size};
            terminal_size(STDIN_FILENO, &order->size);
            return true;
        }
    }
    return false;
}

static bool take_cancel(struct console *console)
{
    int number = signals_next(console->cancels);

    if (!console->cancelled_by)
        console->cancelled_by = number;
    return number != 0;
}

bool console_next_order(struct console *console, const struct loop *loop, struct order *order)
{
    if (console->suspending) {
        console->suspending = false;
        suspend(console);
        *order = (struct order){.kind = ORDER_SIGNAL, .number = SIGCONT};
        return true;
    }
    if (loop_ready(loop, console->cancels, POLLIN) && take_cancel(console)) {
        *order = (struct order){.kind = ORDER_CANCEL, .number = (unsigned)console->cancelled_by};
        return true;
    }
    for (enum stream stream = STREAM_OUT; stream < STREAMS; stream++) {
        if (reader_just_left(console, stream)) {
            console->reader_left[stream] = true;
            *order = (struct order){.kind = ORDER_CLOSE_OUTPUT, .number = stream};
            return true;
        }
    }
    return loop_ready(loop, console->terminal_signals, POLLIN) &&
           next_terminal_order(console, order);
}

bool console_is_behind(const struct console *console)
{
    return presenter_is_behind(&console->presenter);
}

bool console_take_cancel(struct console *console, struct result *result)
{
    take_cancel(console);
    if (console->cancelled_by) {
        result->status = STATUS_CANCELLED;
        result->code = console->cancelled_by;
    }
    return console->cancelled_by != 0;
}

static void release_terminal(struct console *console, const struct result *result)
{
    struct writer *writer = &console->presenter.writer;

    if (!console->terminal.restorer)
        return;
    if (result->status != STATUS_EXITED && result->status != STATUS_ERROR &&
        writer->ends[STREAM_OUT].is_terminal)
        writer_write(writer, STREAM_OUT, (struct span){TERMINAL_RESET, strlen(TERMINAL_RESET)});
    writer_flush(writer);
    terminal_release(&console->terminal);
}

int console_finish(struct console *console, struct result *result)
{
    struct presenter *presenter = &console->presenter;

    stdin_relay_close(&console->stdin_relay);
    if (console->stdin_relay.error)
        strings_adopt(&presenter->troubles,
                      xasprintf("the command's input ended early, since it could not be read: %s",
                                strerror(console->stdin_relay.error)));
    presenter->writer.interrupt = console->cancels;
    presenter->writer.hurried = console->cancelled_by != 0;
    release_terminal(console, result);
    presenter_finish(presenter, result);
    writer_flush(&presenter->writer);
    int status = presenter_exit_status(presenter, result);

    /* That may have added a note, about output that could not be written. */
    writer_flush(&presenter->writer);
    take_cancel(console);
    presenter_free(presenter);
    fd_close(&console->cancels);
    fd_close(&console->terminal_signals);
    if (!console->cancelled_by)
        return status;
    prctl(PR_SET_DUMPABLE, 0);
    signal_self(console->cancelled_by);
    /* As pid 1 of a container we survive our own signal. */
    return 128 + console->cancelled_by;
}
