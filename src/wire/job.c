#include "wire/job.h"

#include <signal.h>

void codec_job_request(struct codec *codec, struct job_request *request)
{
    struct job_terms *terms = &request->terms;

    codec_launch(codec, &request->launch);
    codec_u64(codec, &terms->timeout);
    terms->kill_after = codec_number(codec, terms->kill_after, INT64_MAX);
    codec_u64(codec, &terms->cpu_time);
    codec_u64(codec, &terms->idle_timeout);
    codec_bool(codec, &terms->merge);
    codec_bool(codec, &terms->measure);
}

void codec_order(struct codec *codec, struct order *order)
{
    order->kind = codec_small(codec, order->kind, ORDER_CLOSE_OUTPUT);
    order->number = codec_small(codec, order->number,
                                order->kind == ORDER_CLOSE_OUTPUT ? STREAM_ERR : NSIG - 1);
    codec_pty_size(codec, &order->size);
}
