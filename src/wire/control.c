#include "wire/control.h"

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

static void codec_keeping(struct codec *codec, struct keeping *keeping)
{
    codec_optional_text(codec, &keeping->tag);
    codec_text(codec, &keeping->command);
    codec_text(codec, &keeping->digest);
    codec_u64(codec, &keeping->cap.size);
    codec_bool(codec, &keeping->cap.in_chars);
    keeping->keep = codec_small(codec, keeping->keep, KEEP_TAIL);
    keeping->cleaning = codec_small(codec, keeping->cleaning, CLEANING_NORMALIZE);
    keeping->scrollback = codec_number(codec, keeping->scrollback, KIB * MIB);
    codec_bool(codec, &keeping->open_stdin);
    codec_bool(codec, &keeping->has_pty);
}

static void codec_outcome(struct codec *codec, struct outcome *outcome)
{
    outcome->status = codec_small(codec, outcome->status, STATUS_ERROR);
    outcome->code = (int)codec_small(codec, (unsigned)outcome->code, 255);
    codec_u64(codec, &outcome->limit);
    codec_u64(codec, &outcome->started_at);
    codec_u64(codec, &outcome->wall_ms);
    codec_u64(codec, &outcome->cpu_ms);
    codec_u64(codec, &outcome->peak_memory);
    codec_u64(codec, &outcome->bytes[STREAM_OUT]);
    codec_u64(codec, &outcome->bytes[STREAM_ERR]);
    outcome->enforcer = codec_small(codec, outcome->enforcer, ENFORCER_WATCHDOG);
    outcome->degraded = codec_small(codec, outcome->degraded, DEGRADED_ALL);
    codec_optional_text(codec, &outcome->error);
    codec_optional_text(codec, &outcome->digest);
    codec_texts(codec, &outcome->denied_hosts);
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
        codec_keeping(codec, &message->keeping);
    if (type == TELL_JOB || type == TELL_OUTCOME)
        codec_outcome(codec, &message->outcome);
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

void control_send(struct channel *channel, struct control_message *message, struct frame *fds)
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

void keeping_free(struct keeping *keeping)
{
    free(keeping->tag);
    free(keeping->command);
    free(keeping->digest);
    *keeping = (struct keeping){0};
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
    launch_free(&message->request.launch);
    keeping_free(&message->keeping);
    outcome_free(&message->outcome);
    *message = (struct control_message){0};
}
