/*
 * Everything on the caller's side of a job: signals, input, terminal and result. It is the same
 * whether the job is in this process's own sandbox or in a named one. What the caller does (a
 * signal, a new window size, a closed pipe) becomes an order, which the loop passes to the job.
 */
#pragma once

#include "client/presenter.h"
#include "client/stdin_relay.h"
#include "client/terminal.h"
#include "proto/job.h"

struct console {
    const struct policy *policy;
    int cancels;               /* delivers the signals that end a run */
    int terminal_signals;      /* delivers TSTP, CONT and WINCH */
    int cancelled_by;          /* the first signal from `cancels`, or 0 */
    bool suspending;           /* the job was told to stop, and we are next */
    bool reader_left[STREAMS]; /* the job was told that this stream has no reader */
    uint64_t wake_at;          /* when to continue, if we are still suspended */
    struct stdin_relay stdin_relay;
    struct terminal terminal;
    struct presenter presenter;
};

/* Call console_finish either way. */
bool console_open(struct console *console, const struct policy *policy, struct error *err);
/* Connects the caller to a job that is about to start. Gives the job's input, or -1. */
bool console_connect(struct console *console, struct job_request *request, int *input,
                     struct error *err);
void console_watch(const struct console *console, struct loop *loop);
void console_step(struct console *console, const struct loop *loop, uint64_t memory);
/* Call it until it is false, and send each order on before the next call. */
bool console_next_order(struct console *console, const struct loop *loop, struct order *order);
/* Whether the job's output should wait. */
bool console_is_behind(const struct console *console);
/* For when no job has started: whether a signal cancelled the run. If so, fills the result. */
bool console_take_cancel(struct console *console, struct result *result);
/* Prints the result and returns the exit status, or dies by the signal that cancelled the run. */
int console_finish(struct console *console, struct result *result);
