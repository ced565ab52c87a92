#include "proto/control.h"

#include "base/alloc.h"
#include "proto/watcher.h"

#include <signal.h>

/* Which parts of each message travel. `text` includes `number`. */
static const struct layout {
    bool welcome, stream, bytes, text, request, meta, result, pid, all, digest, replay, order;
} messages[] = {
    [TELL_WELCOME] = {.welcome = true},
    [TELL_DONE] = {.text = true},
    [TELL_REFUSED] = {.text = true},
    [TELL_JOB] = {.text = true, .meta = true, .result = true, .pid = true},
    [TELL_BEGIN] = {.text = true, .meta = true},
    [TELL_OUTPUT] = {.stream = true, .bytes = true},
    [TELL_GAP] = {.stream = true, .text = true},
    [TELL_MEMORY] = {.text = true},
    [TELL_RESULT] = {.text = true, .result = true},
    [ASK_RUN] = {.text = true, .request = true, .meta = true},
    [ASK_SPAWN] = {.text = true, .request = true, .meta = true},
    [ASK_LIST] = {.text = true, .all = true},
    [ASK_GRANT] = {.text = true, .digest = true},
    [ASK_ATTACH] = {.text = true, .replay = true},
    [ASK_WAIT] = {.text = true},
    [ASK_SEND] = {.text = true},
    [ASK_CLOSE_STDIN] = {.text = true},
    [ASK_ORDER] = {.text = true, .order = true},
    [ASK_INPUT] = {.bytes = true},
};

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
    welcome->format = codec_enum(codec, welcome->format, FORMAT_COUNT);
    codec_text(codec, &welcome->workdir);
    codec_text(codec, &welcome->temp);
    codec_optional_text(codec, &welcome->project);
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
    meta->keep = codec_enum(codec, meta->keep, KEEP_COUNT);
    meta->cleaning = codec_enum(codec, meta->cleaning, CLEANING_COUNT);
    meta->scrollback = codec_number(codec, meta->scrollback, KIB * MIB);
    codec_bool(codec, &meta->open_stdin);
    codec_bool(codec, &meta->has_pty);
    codec_bool(codec, &meta->ends_only);
}

static void codec_blocked(struct codec *codec, struct blocked *blocked)
{
    blocked->count = codec_small(codec, (unsigned)blocked->count, BLOCKED_MOST);
    if (!codec->out)
        blocked->items = xcalloc(BLOCKED_MOST, sizeof(*blocked->items));
    for (size_t i = 0; i < blocked->count; i++)
        codec_block(codec, &blocked->items[i]);
    codec_bool(codec, &blocked->truncated);
    codec_bool(codec, &blocked->watched);
}

static void codec_result(struct codec *codec, struct result *result)
{
    result->status = codec_enum(codec, result->status, STATUS_COUNT);
    result->code = (int)codec_small(codec, (unsigned)result->code, 255);
    codec_u64(codec, &result->limit);
    codec_u64(codec, &result->started_at);
    codec_u64(codec, &result->wall_ms);
    codec_u64(codec, &result->cpu_ms);
    codec_u64(codec, &result->peak_memory);
    codec_u64(codec, &result->bytes[STREAM_OUT]);
    codec_u64(codec, &result->bytes[STREAM_ERR]);
    result->enforcer = codec_enum(codec, result->enforcer, ENFORCER_COUNT);
    result->degraded = codec_small(codec, result->degraded, DEGRADED_ALL);
    codec_optional_text(codec, &result->error);
    codec_optional_text(codec, &result->digest);
    codec_optional_text(codec, &result->largest);
    codec_texts(codec, &result->denied_hosts);
    codec_blocked(codec, &result->blocked);
}

static void codec_request(struct codec *codec, struct job_request *request)
{
    struct job_options *options = &request->options;

    codec_command(codec, &request->command);
    codec_u64(codec, &options->timeout);
    options->kill_after = codec_number(codec, options->kill_after, INT64_MAX);
    codec_u64(codec, &options->cpu_time);
    codec_u64(codec, &options->idle_timeout);
    codec_u64(codec, &options->output_limit);
    options->timeout_signal = codec_enum(codec, options->timeout_signal, NSIG);
    codec_bool(codec, &options->merge);
    codec_bool(codec, &options->measure);
}

static void codec_order(struct codec *codec, struct order *order)
{
    order->kind = codec_enum(codec, order->kind, ORDER_COUNT);
    order->number =
        codec_enum(codec, order->number, order->kind == ORDER_CLOSE_OUTPUT ? STREAMS : NSIG);
    codec_pty_size(codec, &order->size);
}

static void codec_message(struct codec *codec, struct control_message *message)
{
    const struct layout *has = &messages[message->type];

    if (has->welcome)
        codec_welcome(codec, &message->welcome);
    if (has->stream)
        message->stream = codec_enum(codec, message->stream, STREAMS);
    if (has->bytes)
        codec_span(codec, &message->bytes);
    if (has->text) {
        codec_text(codec, &message->text);
        codec_u64(codec, &message->number);
    }
    if (has->request)
        codec_request(codec, &message->request);
    if (has->meta)
        codec_job_meta(codec, &message->meta);
    if (has->result)
        codec_result(codec, &message->result);
    if (has->pid)
        codec_u64(codec, &message->pid);
    if (has->all)
        codec_bool(codec, &message->all);
    if (has->digest)
        codec_text(codec, &message->digest);
    if (has->replay)
        message->replay = codec_enum(codec, message->replay, REPLAY_COUNT);
    if (has->order)
        codec_order(codec, &message->order);
}

void control_send(struct channel *channel, struct control_message *message, struct fd_list *fds)
{
    AUTO_BUF struct buf body = {0};

    codec_message(&(struct codec){.out = &body}, message);
    channel_send(channel, message->type, buf_span(&body), fds);
}

bool control_fits(struct control_message *message)
{
    AUTO_BUF struct buf body = {0};

    codec_message(&(struct codec){.out = &body}, message);
    return body.len <= CHANNEL_LARGEST;
}

bool control_decode(const struct frame *frame, struct control_message *message)
{
    struct codec codec = {.in = frame->body};

    *message = (struct control_message){.type = frame->type};
    if (frame->type >= COUNT(messages))
        return false;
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
    free(welcome->project);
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
