/* What a caller asks of a job: first the request that starts it, then orders. */
#pragma once

#include "proto/init.h"

struct job_options {
    uint64_t timeout, kill_after, cpu_time, idle_timeout, output_limit;
    unsigned timeout_signal;
    bool merge;
    bool measure; /* sample its memory use, which will be shown */
};

struct job_request {
    struct command command;
    struct job_options options;
};

enum order_kind {
    ORDER_CANCEL, /* by the signal in `number` */
    ORDER_SIGNAL,
    ORDER_RESIZE,
    ORDER_CLOSE_OUTPUT, /* the reader of the stream in `number` has left */
};
#define ORDER_COUNT (ORDER_CLOSE_OUTPUT + 1)

struct order {
    enum order_kind kind;
    unsigned number;
    struct pty_size size;
};
