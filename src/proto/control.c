#include "proto/control.h"

#include <signal.h>
#include <stdlib.h>

static void codec_welcome(struct codec *codec, struct welcome *welcome)
{
    codec_u64(codec, &welcome->version);
    if (welcome->version != CONTROL_VERSION) {
        codec->in.len = 0;
        return;
    }
    codec_u64(codec, &welcome->pid);
    codec_u64(codec, &welcome->started_at);
    codec_u64(codec, &welcome->running_jobs);
    codec_text(codec, &welcome->policy);
    welcome->format = codec_small(codec, welcome->format, FORMAT_JSON);
    codec_text(codec, &welcome->workdir);
    codec_text(codec, &welcome->temp);
    codec_texts(codec, &welcome->environment.inherited);
    codec_texts(codec, &welcome->environment.provided);
    codec_texts(codec, &welcome->environment.named);
    codec_texts(codec, &welcome->writable);
    codec_texts(codec, &welcome->guarded);
    codec_texts(codec, &welcome->overlays);
    codec_texts(codec, &welcome->lowers);
}

static void codec_job_meta(struct codec *codec, struct job_meta *meta)
{
    codec_optional_text(codec, &meta->tag);
    codec_text(codec, &meta->command);
    codec_text(codec, &meta->digest);
    codec_u64(codec, &meta->cap.size);
    codec_bool(codec, &meta->cap.in_chars);
    meta->keep = codec_small(codec, meta->keep, KEEP_TAIL);
    meta->cleaning = codec_small(codec, meta->cleaning, CLEANING_NORMALIZE);
    meta->scrollback = codec_number(codec, meta->scrollback, KIB * MIB);
    codec_bool(codec, &meta->open_stdin);
    codec_bool(codec, &meta->has_pty);
}

static void codec_result(struct codec *codec, struct result *result)
{
    result->status = codec_small(codec, result->status, STATUS_ERROR);
    result->code = (int)codec_small(codec, (unsigned)result->code, 255);
    codec_u64(codec, &result->limit);
    codec_u64(codec, &result->started_at);
    codec_u64(codec, &result->wall_ms);
    codec_u64(codec, &result->cpu_ms);
    codec_u64(codec, &result->peak_memory);
    codec_u64(codec, &result->bytes[STREAM_OUT]);
    codec_u64(codec, &result->bytes[STREAM_ERR]);
    result->enforcer = codec_small(codec, result->enforcer, ENFORCER_WATCHDOG);
    result->degraded = codec_small(codec, result->degraded, DEGRADED_ALL);
    codec_optional_text(codec, &result->error);
    codec_optional_text(codec, &result->digest);
    codec_texts(codec, &result->denied_hosts);
}

static void codec_message(struct codec *codec, struct control_message *message)
{
    enum control_type type = message->type;

    if (type == TELL_WELCOME) {
        codec_welcome(codec, &message->welcome);
        return;
    }
    if (type == TELL_OUTPUT || type == TELL_GAP)
        message->stream = codec_small(codec, message->stream, STREAM_ERR);
    if (type == TELL_OUTPUT || type == ASK_INPUT) {
        codec_span(codec, &message->bytes);
        return;
    }
    codec_text(codec, &message->text);
    codec_u64(codec, &message->number);
    if (type == ASK_RUN || type == ASK_SPAWN)
        codec_job_request(codec, &message->request);
    if (type == ASK_RUN || type == ASK_SPAWN || type == TELL_JOB || type == TELL_BEGIN)
        codec_job_meta(codec, &message->meta);
    if (type == TELL_JOB || type == TELL_RESULT)
        codec_result(codec, &message->result);
    if (type == TELL_JOB)
        codec_u64(codec, &message->pid);
    if (type == ASK_LIST)
        codec_bool(codec, &message->all);
    if (type == ASK_GRANT)
        codec_text(codec, &message->digest);
    if (type == ASK_ATTACH)
        message->replay = codec_small(codec, message->replay, REPLAY_FROM);
    if (type == ASK_ORDER)
        codec_order(codec, &message->order);
}

void control_send(struct channel *channel, struct control_message *message, struct fd_list *fds)
{
    struct codec codec = codec_writer();

    codec_message(&codec, message);
    channel_send(channel, message->type, buf_span(&codec.out), fds);
    buf_free(&codec.out);
}

bool control_decode(const struct frame *frame, struct control_message *message)
{
    struct codec codec = codec_reader(frame->body);

    *message = (struct control_message){0};
    if (frame->type > ASK_INPUT)
        return false;
    message->type = (enum control_type)frame->type;
    codec_message(&codec, message);
    return codec_is_whole(&codec);
}

void job_meta_free(struct job_meta *meta)
{
    free(meta->tag);
    free(meta->command);
    free(meta->digest);
    *meta = (struct job_meta){0};
}

void control_message_free(struct control_message *message)
{
    struct welcome *welcome = &message->welcome;

    free(message->text);
    free(message->digest);
    free(welcome->policy);
    free(welcome->workdir);
    free(welcome->temp);
    environment_free(&welcome->environment);
    strings_free(&welcome->writable);
    strings_free(&welcome->guarded);
    strings_free(&welcome->overlays);
    strings_free(&welcome->lowers);
    command_free(&message->request.command);
    job_meta_free(&message->meta);
    result_free(&message->result);
    *message = (struct control_message){0};
}
