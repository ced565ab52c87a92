/* A client's connection to a named sandbox. */
#ifndef NAMED_LINK_H
#define NAMED_LINK_H

#include "named/state.h"
#include "wire/control.h"

/* How long a sandbox may take over something that it can answer at once. */
#define LINK_PATIENCE_MS 60000

struct link {
    const char *name;
    struct channel channel;
    struct control_message greeting;
};

/* Takes over a socket from state_connect, and reads the welcome. Call link_close either way. */
bool link_greet(struct link *link, const char *name, int fd, uint64_t within_ms, struct error *err);
/* Decodes a frame. A refusal is a failure. Call control_message_free either way. */
bool link_decode(const struct link *link, struct frame *frame, struct control_message *message,
                 struct error *err);
/* The same, after waiting for the frame. */
bool link_await(struct link *link, struct control_message *message, uint64_t within_ms,
                struct error *err);
/* The error for a channel that has ended. */
bool link_lost(const struct link *link, struct error *err);
void link_close(struct link *link);

#endif
