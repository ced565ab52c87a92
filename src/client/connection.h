/* A client's connection to a named sandbox. */
#pragma once

#include "policy/caller.h"
#include "proto/control.h"

/* How long a sandbox may take over something that it can answer at once. */
#define ANSWER_WITHIN_MS 60000

struct connection {
    const char *name;
    struct channel channel;
    struct control_message greeting;
};

/* Connects to the sandbox and reads its welcome. Call connection_close either way. */
bool connection_open(struct connection *connection, const char *name, const struct caller *caller,
                     struct error *err);
/* The same, with a socket from statedir_connect, which it takes over. */
bool connection_greet(struct connection *connection, const char *name, int fd, uint64_t within_ms,
                      struct error *err);
/* Decodes a frame. A refusal is a failure. Call control_message_free either way. */
bool connection_decode(const struct connection *connection, struct frame *frame,
                       struct control_message *message, struct error *err);
/* The same, after waiting for the frame. */
bool connection_await(struct connection *connection, struct control_message *message,
                      uint64_t within_ms, struct error *err);
/* Fails, and says that the sandbox has ended or, if the channel is open, does not answer. */
bool connection_lost(const struct connection *connection, struct error *err);
void connection_close(struct connection *connection);
