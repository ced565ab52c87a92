#include "wire/guest.h"

#include "policy/settings.h"
#include "sys/alloc.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>

#define MOST_IDENTITIES 65536

static void codec_identities(struct codec *codec, struct setup *setup)
{
    setup->identity_count = codec_small(codec, (unsigned)setup->identity_count, MOST_IDENTITIES);
    if (!codec->writing)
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
    codec_bool(codec, &setup->shared);
    codec_bool(codec, &setup->memory_capped);
    codec_bool(codec, &setup->seal);
    setup->landlock = codec_small(codec, setup->landlock, INT_MAX);
    codec_texts(codec, &setup->writable);
    codec_texts(codec, &setup->promised);
    codec_texts(codec, &setup->sockets);
    codec_texts(codec, &setup->in_memory);
    codec_identities(codec, setup);
}

void codec_pty_size(struct codec *codec, struct pty_size *size)
{
    size->columns = codec_small(codec, size->columns, USHRT_MAX);
    size->rows = codec_small(codec, size->rows, USHRT_MAX);
}

void codec_launch(struct codec *codec, struct launch *launch)
{
    codec_texts(codec, &launch->argv);
    codec_texts(codec, &launch->env);
    codec_text(codec, &launch->workdir);
    launch->umask = codec_small(codec, launch->umask, 0777);
    codec_bool(codec, &launch->confirm);
    codec_bool(codec, &launch->pty);
    codec_pty_size(codec, &launch->size);
    codec->bad = codec->bad || launch->argv.count == 0 || launch->env.count == 0;
}

static void codec_report(struct codec *codec, struct report *report)
{
    report->cpu_us = codec_number(codec, report->cpu_us, INT64_MAX);
    report->largest_rss = codec_number(codec, report->largest_rss, INT64_MAX);
    codec_u64(codec, &report->ended_at);
    report->wait_status = codec_small(codec, report->wait_status, 0xffff);
    codec_optional_text(codec, &report->error);
    codec_bool(codec, &report->empty);
    codec->bad = codec->bad || (report->empty && !report->ended_at);
}

static void codec_message(struct codec *codec, struct guest_message *message)
{
    codec_u64(codec, &message->job);
    switch (message->type) {
    case GUEST_SETUP:
        codec_setup(codec, &message->setup);
        break;
    case GUEST_RUN:
        codec_launch(codec, &message->launch);
        break;
    case GUEST_SIGNAL:
        message->number = codec_small(codec, message->number, NSIG - 1);
        break;
    case GUEST_READY:
        message->number = codec_small(codec, message->number, DEGRADED_ALL);
        break;
    case GUEST_FAILED:
        codec_text(codec, &message->text);
        break;
    case GUEST_STARTED:
        message->number = codec_small(codec, message->number, INT_MAX);
        break;
    case GUEST_REPORT:
        codec_report(codec, &message->report);
        break;
    }
}

void guest_send(struct channel *channel, struct guest_message *message, struct frame *fds)
{
    struct codec codec = codec_writer();

    codec_message(&codec, message);
    channel_send(channel, message->type, buf_span(&codec.out), fds);
    buf_free(&codec.out);
}

bool guest_decode(const struct frame *frame, struct guest_message *message)
{
    struct codec codec = codec_reader(frame->body);

    *message = (struct guest_message){0};
    if (frame->type > GUEST_REPORT)
        return false;
    message->type = (enum guest_type)frame->type;
    codec_message(&codec, message);
    return codec_is_whole(&codec);
}

void setup_free(struct setup *setup)
{
    strings_free(&setup->writable);
    strings_free(&setup->promised);
    strings_free(&setup->sockets);
    strings_free(&setup->in_memory);
    for (size_t i = 0; i < setup->identity_count; i++)
        free(setup->identities[i].path);
    free(setup->identities);
    *setup = (struct setup){0};
}

void launch_free(struct launch *launch)
{
    strings_free(&launch->argv);
    strings_free(&launch->env);
    free(launch->workdir);
    *launch = (struct launch){0};
}

void guest_message_free(struct guest_message *message)
{
    setup_free(&message->setup);
    launch_free(&message->launch);
    free(message->text);
    free(message->report.error);
}
