#include "named/link.h"

#include <inttypes.h>

bool link_lost(const struct link *link, struct error *err)
{
    return fail(err, "the sandbox %s has ended; start it again with --start %s", link->name,
                link->name);
}

bool link_decode(const struct link *link, struct frame *frame, struct control_message *message,
                 struct error *err)
{
    bool whole = control_decode(frame, message);

    frame_close_fds(frame);
    if (!whole)
        return fail(err, "the sandbox %s answered nonsense; end it with --stop %s", link->name,
                    link->name);
    return message->type != TELL_REFUSED || fail(err, "%s", message->text);
}

bool link_await(struct link *link, struct control_message *message, uint64_t within_ms,
                struct error *err)
{
    struct frame frame;

    *message = (struct control_message){0};
    if (channel_await(&link->channel, &frame, clock_after(clock_now(), within_ms)))
        return link_decode(link, &frame, message, err);
    if (link->channel.ended)
        return link_lost(link, err);
    return fail(err, "the sandbox %s does not answer; end it with --stop %s", link->name,
                link->name);
}

bool link_greet(struct link *link, const char *name, int fd, uint64_t within_ms, struct error *err)
{
    *link = (struct link){.name = name};
    channel_init(&link->channel, fd);
    if (fd < 0)
        return fail(err, "no sandbox named %s is running; start one with --start %s, or see --list",
                    name, name);
    if (!link_await(link, &link->greeting, within_ms, err))
        return false;
    if (link->greeting.type != TELL_WELCOME || link->greeting.welcome.version != CONTROL_VERSION)
        return fail(err,
                    "the sandbox %s was started by another version of sbxrun (protocol %" PRIu64
                    ", not %d); use that one, or --stop %s and start it again",
                    name, link->greeting.welcome.version, CONTROL_VERSION, name);
    return true;
}

void link_close(struct link *link)
{
    channel_close(&link->channel);
    control_message_free(&link->greeting);
}
