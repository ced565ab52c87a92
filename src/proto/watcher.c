#include "proto/watcher.h"

void codec_block(struct codec *codec, struct block *block)
{
    block->action = codec_enum(codec, block->action, BLOCK_ACTIONS);
    block->weight = codec_enum(codec, block->weight, BLOCK_WEIGHTS);
    codec_text(codec, &block->target);
    codec_text(codec, &block->reason);
    codec_u64(codec, &block->count);
    codec_texts(codec, &block->allow);
    codec_optional_text(codec, &block->caution);
}

static void codec_message(struct codec *codec, struct watcher_message *message)
{
    codec_u64(codec, &message->job);
    if (message->type == WATCHER_BLOCKED || message->type == WATCHER_DIALLED)
        codec_block(codec, &message->block);
    if (message->type == WATCHER_MADE || message->type == WATCHER_FAILED)
        codec_text(codec, &message->text);
}

void watcher_send(struct channel *channel, struct watcher_message *message, struct fd_list *fds)
{
    AUTO_BUF struct buf body = {0};

    codec_message(&(struct codec){.out = &body}, message);
    channel_send(channel, message->type, buf_span(&body), fds);
}

bool watcher_decode(const struct frame *frame, struct watcher_message *message)
{
    struct codec codec = {.in = frame->body};

    *message = (struct watcher_message){.type = frame->type};
    codec_message(&codec, message);
    return codec_is_whole(&codec);
}

void watcher_message_free(struct watcher_message *message)
{
    block_free(&message->block);
    free(message->text);
}
