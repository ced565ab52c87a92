#include "proto/channel.h"

#include "base/alloc.h"

#include <sys/socket.h>

/* Reads stay under the size at which malloc would map fresh pages. */
#define READ_SIZE (120 * KIB)

/* The header must never change: each release needs it to read the version of any other. */
struct header {
    uint32_t len;
    uint16_t type, fd_count;
};

struct packet {
    STAILQ_ENTRY(packet) link;
    struct fd_list fds;
    size_t len, sent;
    char bytes[];
};

void channel_init(struct channel *channel, int fd)
{
    *channel = (struct channel){.fd = fd, .ended = fd < 0};
}

bool channel_pair(struct channel *channel, int *far)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return false;
    channel_init(channel, ends[0]);
    *far = ends[1];
    return true;
}

static void drop_first(struct channel *channel)
{
    struct packet *packet = STAILQ_FIRST(&channel->queue);

    STAILQ_REMOVE_HEAD(&channel->queue, link);
    channel->backlog -= packet->len - packet->sent;
    fd_list_close(&packet->fds);
    free(packet);
}

static void write_some(struct channel *channel)
{
    for (struct packet *packet; (packet = STAILQ_FIRST(&channel->queue));) {
        struct span rest = {packet->bytes + packet->sent, packet->len - packet->sent};
        ssize_t sent = fd_send(channel->fd, rest, packet->fds.items, packet->fds.count);

        if (sent < 0 && fd_should_retry())
            return;
        if (sent < 0) {
            /* Close our half, so that the peer cannot mistake later frames for a whole stream. */
            shutdown(channel->fd, SHUT_WR);
            drop_first(channel);
            continue;
        }
        fd_list_close(&packet->fds);
        packet->sent += (size_t)sent;
        channel->backlog -= (size_t)sent;
        if (packet->sent == packet->len)
            drop_first(channel);
    }
}

void channel_send(struct channel *channel, unsigned type, struct span body, struct fd_list *fds)
{
    struct header header = {.len = (uint32_t)body.len, .type = (uint16_t)type};
    struct packet *packet = xreallocarray(NULL, 1, sizeof(*packet) + sizeof(header) + header.len);
    bool was_idle = STAILQ_EMPTY(&channel->queue);

    *packet = (struct packet){.len = sizeof(header) + header.len};
    if (fds) {
        header.fd_count = (uint16_t)fds->count;
        packet->fds = *fds;
        fds->count = 0;
    }
    memcpy(mempcpy(packet->bytes, &header, sizeof(header)), body.data, header.len);
    /* An empty queue points into itself. Setting it up here lets a channel be zeroed or moved. */
    if (was_idle)
        STAILQ_INIT(&channel->queue);
    STAILQ_INSERT_TAIL(&channel->queue, packet, link);
    channel->backlog += packet->len;
    if (was_idle)
        write_some(channel);
}

static bool end(struct channel *channel, int cause)
{
    channel->ended = true;
    channel->cause = cause;
    return false;
}

bool channel_read(struct channel *channel)
{
    size_t count;

    if (channel->ended)
        return false;
    if (channel->fd_count > FD_PASS_MAX)
        return end(channel, EPROTO);
    buf_drop(&channel->in, channel->in_at);
    channel->in_at = 0;
    ssize_t len = fd_receive(channel->fd, buf_reserve(&channel->in, READ_SIZE), READ_SIZE,
                             channel->fds + channel->fd_count, &count);

    if (len < 0 && fd_should_retry())
        return false;
    if (len <= 0)
        return end(channel, len < 0 && errno != ECONNRESET ? errno : 0);
    buf_commit(&channel->in, (size_t)len);
    channel->fd_count += count;
    return true;
}

bool channel_next(struct channel *channel, struct frame *frame)
{
    const char *at = buf_text(&channel->in) + channel->in_at;
    size_t have = channel->in.len - channel->in_at;
    struct header header;

    if (have < sizeof(header))
        return false;
    memcpy(&header, at, sizeof(header));
    if (header.len > CHANNEL_LARGEST || header.fd_count > MIN(channel->fd_count, FD_PASS_MAX))
        return end(channel, EPROTO);
    if (have - sizeof(header) < header.len)
        return false;
    *frame = (struct frame){.type = header.type,
                            .body = {at + sizeof(header), header.len},
                            .fds.count = header.fd_count};
    memcpy(frame->fds.items, channel->fds, header.fd_count * sizeof(int));
    channel->fd_count -= header.fd_count;
    memmove(channel->fds, channel->fds + header.fd_count, channel->fd_count * sizeof(int));
    channel->in_at += sizeof(header) + header.len;
    return true;
}

static short wanted_events(const struct channel *channel, bool reading)
{
    return (short)((reading ? POLLIN : 0) | (channel->backlog > 0 ? POLLOUT : 0));
}

void channel_watch(struct channel *channel, struct loop *loop, bool reading)
{
    channel->reading = reading && !channel->ended;
    if (wanted_events(channel, channel->reading))
        loop_watch(loop, channel->fd, wanted_events(channel, channel->reading));
}

void channel_step(struct channel *channel, const struct loop *loop)
{
    if (loop_ready(loop, channel->fd, POLLOUT))
        write_some(channel);
    if (channel->reading && loop_ready(loop, channel->fd, POLLIN))
        channel_read(channel);
}

bool channel_await(struct channel *channel, struct frame *frame, uint64_t deadline)
{
    while (!channel_next(channel, frame)) {
        if (channel->ended || !fd_wait(channel->fd, wanted_events(channel, true), deadline))
            return false;
        write_some(channel);
        channel_read(channel);
    }
    return true;
}

bool channel_flush(struct channel *channel, uint64_t deadline)
{
    while (channel->backlog > 0 && fd_wait(channel->fd, POLLOUT, deadline))
        write_some(channel);
    return channel->backlog == 0;
}

void channel_close(struct channel *channel)
{
    while (channel->backlog > 0)
        drop_first(channel);
    while (channel->fd_count > 0)
        fd_close(&channel->fds[--channel->fd_count]);
    fd_close(&channel->fd);
    buf_free(&channel->in);
    channel_init(channel, -1);
}
