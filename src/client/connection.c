#include "client/connection.h"

#include "supervisor/server/statedir.h"

#include <inttypes.h>

bool connection_lost(const struct connection *connection, struct error *err)
{
    if (!connection->channel.ended)
        return fail(err, "the sandbox %s does not answer; end it with --stop %s", connection->name,
                    connection->name);
    return fail(err, "the sandbox %s has ended; start it again with --start %s", connection->name,
                connection->name);
}

bool connection_decode(const struct connection *connection, struct frame *frame,
                       struct control_message *message, struct error *err)
{
    bool whole = control_decode(frame, message);

    fd_list_close(&frame->fds);
    if (!whole)
        return fail(err, "the sandbox %s answered nonsense; end it with --stop %s",
                    connection->name, connection->name);
    if (message->type == TELL_REFUSED)
        return fail(err, "%s", message->text);
    return true;
}

bool connection_await(struct connection *connection, struct control_message *message,
                      uint64_t within_ms, struct error *err)
{
    struct frame frame;

    *message = (struct control_message){0};
    if (!channel_await(&connection->channel, &frame, clock_after(clock_now(), within_ms)))
        return connection_lost(connection, err);
    return connection_decode(connection, &frame, message, err);
}

bool connection_greet(struct connection *connection, const char *name, int fd, uint64_t within_ms,
                      struct error *err)
{
    *connection = (struct connection){.name = name};
    channel_init(&connection->channel, fd);
    if (fd < 0)
        return fail(err, "no sandbox named %s is running; start one with --start %s, or see --list",
                    name, name);
    if (!connection_await(connection, &connection->greeting, within_ms, err))
        return false;
    if (connection->greeting.type != TELL_WELCOME ||
        connection->greeting.welcome.version != CONTROL_VERSION)
        return fail(err,
                    "the sandbox %s was started by another version of sbxrun (protocol %" PRIu64
                    ", not %d); use that one, or --stop %s and start it again",
                    name, connection->greeting.welcome.version, CONTROL_VERSION, name);
    return true;
}

bool connection_open(struct connection *connection, const char *name, const struct caller *caller,
                     struct error *err)
{
    AUTO(statedir_close) struct statedir state = {.dir = -1};
    int fd;

    channel_init(&connection->channel, -1);
    if (!statedir_open(&state, caller, false, err) || !statedir_connect(&state, name, &fd, err))
        return false;
    return connection_greet(connection, name, fd, ANSWER_WITHIN_MS, err);
}

void connection_close(struct connection *connection)
{
    channel_close(&connection->channel);
    control_message_free(&connection->greeting);
}
