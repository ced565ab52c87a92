#include "proto/init.h"

#include "base/alloc.h"

#include <limits.h>
#include <signal.h>

#define MOST_IDENTITIES 65536

static void codec_identities(struct codec *codec, struct setup *setup)
{
    setup->identity_count = codec_small(codec, (unsigned)setup->identity_count, MOST_IDENTITIES);
    if (!codec->out)
        setup->identities = xcalloc(setup->identity_count, sizeof(*setup->identities));
    for (size_t i = 0; i < setup->identity_count && !codec->bad; i++) {
        codec_text(codec, &setup->identities[i].path);
        codec_u64(codec, &setup->identities[i].device);
        codec_u64(codec, &setup->identities[i].inode);
    }
}

static void codec_setup(struct codec *codec, struct setup *setup)
{
    codec_u64(codec, &setup->procs);
    codec_u64(codec, &setup->file_size);
    setup->permit = codec_small(codec, setup->permit, PERMIT_ALL);
    codec_bool(codec, &setup->named);
    codec_bool(codec, &setup->memory_capped);
    codec_bool(codec, &setup->job_filters);
    codec_bool(codec, &setup->is_root);
    setup->landlock = codec_small(codec, setup->landlock, INT_MAX);
    codec_texts(codec, &setup->writable);
    codec_texts(codec, &setup->promised);
    codec_texts(codec, &setup->sockets);
    codec_texts(codec, &setup->in_memory);
    codec_texts(codec, &setup->shared);
    codec_identities(codec, setup);
}

void codec_pty_size(struct codec *codec, struct pty_size *size)
{
    size->columns = codec_small(codec, size->columns, USHRT_MAX);
    size->rows = codec_small(codec, size->rows, USHRT_MAX);
}

void codec_command(struct codec *codec, struct command *command)
{
    codec_texts(codec, &command->argv);
    codec_texts(codec, &command->env);
    codec_text(codec, &command->workdir);
    command->umask = codec_small(codec, command->umask, 0777);
    codec_bool(codec, &command->confirm);
    codec_bool(codec, &command->watched);
    codec_bool(codec, &command->pty);
    codec_pty_size(codec, &command->size);
    codec->bad |= command->argv.count == 0 || command->env.count == 0;
}

static void codec_reaped(struct codec *codec, struct reaped *reaped)
{
    reaped->cpu_us = codec_number(codec, reaped->cpu_us, INT64_MAX);
    reaped->largest_rss = codec_number(codec, reaped->largest_rss, INT64_MAX);
    codec_u64(codec, &reaped->ended_at);
    reaped->wait_status = codec_small(codec, reaped->wait_status, 0xffff);
    codec_optional_text(codec, &reaped->error);
    codec_bool(codec, &reaped->all);
    codec->bad |= reaped->all && !reaped->ended_at;
}

static void codec_message(struct codec *codec, struct init_message *message)
{
    codec_u64(codec, &message->job);
    switch (message->type) {
    case INIT_SETUP:
        codec_setup(codec, &message->setup);
        return;
    case INIT_RUN:
        codec_command(codec, &message->command);
        return;
    case INIT_SIGNAL:
        message->number = codec_small(codec, message->number, NSIG - 1);
        return;
    case INIT_READY:
        message->number = codec_small(codec, message->number, DEGRADED_ALL);
        return;
    case INIT_FAILED:
        codec_text(codec, &message->text);
        return;
    case INIT_STARTED:
        message->number = codec_small(codec, message->number, INT_MAX);
        return;
    case INIT_REAPED:
        codec_reaped(codec, &message->reaped);
        return;
    }
    codec->bad = true;
}

void init_send(struct channel *channel, struct init_message *message, struct fd_list *fds)
{
    AUTO_BUF struct buf body = {0};

    codec_message(&(struct codec){.out = &body}, message);
    channel_send(channel, message->type, buf_span(&body), fds);
}

bool init_decode(const struct frame *frame, struct init_message *message)
{
    struct codec codec = {.in = frame->body};

    *message = (struct init_message){.type = frame->type};
    codec_message(&codec, message);
    return codec_is_whole(&codec);
}

void setup_free(struct setup *setup)
{
    strings_free(&setup->writable);
    strings_free(&setup->promised);
    strings_free(&setup->sockets);
    strings_free(&setup->in_memory);
    strings_free(&setup->shared);
    for (size_t i = 0; i < setup->identity_count; i++)
        free(setup->identities[i].path);
    free(setup->identities);
    *setup = (struct setup){0};
}

void command_free(struct command *command)
{
    strings_free(&command->argv);
    strings_free(&command->env);
    free(command->workdir);
    *command = (struct command){0};
}

void init_message_free(struct init_message *message)
{
    setup_free(&message->setup);
    command_free(&message->command);
    free(message->text);
    free(message->reaped.error);
}
