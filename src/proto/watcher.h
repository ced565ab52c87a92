/* The messages between the supervisor and the watcher. Each is about one job. */
#pragma once

#include "output/blocked.h"
#include "proto/channel.h"
#include "proto/codec.h"

enum watcher_type {
    WATCHER_WATCH, /* to the watcher, with a socket on which the job will send enum watched_fd */
    /* From the watcher. */
    WATCHER_BLOCKED,
    WATCHER_DIALLED, /* a TCP connection to `target`, which --allow-host may yet let through */
    WATCHER_MADE,    /* the job has made the path in `text`, in a private directory */
    WATCHER_MISSED,  /* a call could not be examined */
    WATCHER_FAILED,  /* the job cannot be watched, for the reason in `text` */
};

struct watcher_message {
    enum watcher_type type;
    uint64_t job;
    struct block block;
    char *text;
};

/* `fds` may be NULL. Its descriptors are taken over. */
void watcher_send(struct channel *channel, struct watcher_message *message, struct fd_list *fds);
/* Call watcher_message_free either way. */
bool watcher_decode(const struct frame *frame, struct watcher_message *message);
void watcher_message_free(struct watcher_message *message);
void codec_block(struct codec *codec, struct block *block);
