#include "proto/job.h"

#include <signal.h>

void codec_job_request(struct codec *codec, struct job_request *request)
{
    struct job_options *options = &request->options;

    codec_command(codec, &request->command);
    codec_u64(codec, &options->timeout);
    options->kill_after = codec_number(codec, options->kill_after, INT64_MAX);
    codec_u64(codec, &options->cpu_time);
    codec_u64(codec, &options->idle_timeout);
    codec_bool(codec, &options->merge);
    codec_bool(codec, &options->measure);
}

void codec_order(struct codec *codec, struct order *order)
{
    order->kind = codec_small(codec, order->kind, ORDER_CLOSE_OUTPUT);
    order->number = codec_small(codec, order->number,
                                order->kind == ORDER_CLOSE_OUTPUT ? STREAM_ERR : NSIG - 1);
    codec_pty_size(codec, &order->size);
}
