#include "proxy/relay.h"

#include "base/clock.h"
#include "base/fd.h"
#include "proxy/http.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define CHUNK (32 * KIB)
#define SPLICE_AFTER MIB
/* These pipes grow later than others do, since there may be hundreds of them. */
#define GROW_AFTER (32 * MIB)
#define HALF_CLOSED_IDLE_MS 300000
#define HANG_UP_WITHIN_MS 1000

static void pass_heads(struct flow *flow)
{
    while (!flow->head_done) {
        struct span head = {flow->head.data, http_head_len(buf_span(&flow->head))};
        unsigned status = head.len ? http_status(head) : 0;

        if (head.len == 0 && flow->head.len < HTTP_HEAD_LIMIT)
            return;
        /* After an interim response comes another head. What we cannot read passes as it is. */
        flow->head_done = status / 100 != 1;
        if (status >= 200)
            http_write_response(head, &flow->pending);
        else
            buf_add(&flow->pending, head.data, head.len);
        buf_drop(&flow->head, head.len);
    }
    buf_add(&flow->pending, flow->head.data, flow->head.len);
    buf_free(&flow->head);
}

void flow_feed(struct flow *flow, struct span bytes)
{
    if (flow->is_response && !flow->head_done) {
        buf_add(&flow->head, bytes.data, bytes.len);
        pass_heads(flow);
    } else {
        buf_add(&flow->pending, bytes.data, flow->body ? body_take(flow->body, bytes) : bytes.len);
    }
}

static bool has_unsent(const struct flow *flow)
{
    return flow->piped > 0 || flow->written < flow->pending.len;
}

static void end(struct flow *flow)
{
    shutdown(flow->to, SHUT_WR);
    flow->ended = true;
}

static void send_some(struct flow *flow)
{
    ssize_t len = flow->piped
                      ? splice(flow->pipe[0], NULL, flow->to, NULL, flow->piped, SPLICE_F_NONBLOCK)
                      : write(flow->to, flow->pending.data + flow->written,
                              flow->pending.len - flow->written);

    if (len < 0 && !fd_should_retry())
        end(flow);
    if (len > 0 && flow->piped)
        flow->piped -= (size_t)len;
    else if (len > 0)
        flow->written += (size_t)len;
}

/* A long stream moves through a pipe, uncopied. Short ones are not worth two more descriptors. */
static bool should_splice(struct flow *flow)
{
    if (!flow->has_pipe && flow->moved >= SPLICE_AFTER && !flow->body &&
        pipe2(flow->pipe, O_CLOEXEC) == 0) {
        flow->has_pipe = true;
        buf_free(&flow->pending);
    }
    return flow->has_pipe;
}

static void receive_some(struct flow *flow)
{
    char bytes[CHUNK];
    bool splicing = should_splice(flow);
    ssize_t len = splicing ? splice(flow->from, NULL, flow->pipe[1], NULL, MIB, SPLICE_F_NONBLOCK)
                           : read(flow->from, bytes, sizeof(bytes));

    buf_truncate(&flow->pending, 0);
    flow->written = 0;
    if (len == 0 || (len < 0 && !fd_should_retry()) ||
        (flow->body && flow->body->state == BODY_BROKEN))
        end(flow);
    if (len <= 0)
        return;
    if (splicing) {
        if (flow->moved >= GROW_AFTER)
            pipe_grow_if_flooded(flow->pipe[1], flow->moved - GROW_AFTER, (size_t)len);
        flow->piped = (size_t)len;
    } else {
        flow_feed(flow, (struct span){bytes, (size_t)len});
    }
    flow->moved += (size_t)len;
}

static struct pollfd awaited(const struct flow *flow)
{
    if (flow->ended)
        return (struct pollfd){.fd = -1};
    if (has_unsent(flow))
        return (struct pollfd){.fd = flow->to, .events = POLLOUT};
    return (struct pollfd){.fd = flow->from, .events = POLLIN};
}

static void step(struct flow *flow)
{
    if (!has_unsent(flow))
        receive_some(flow);
    if (has_unsent(flow) && !flow->ended)
        send_some(flow);
}

static void flow_free(struct flow *flow)
{
    buf_free(&flow->pending);
    buf_free(&flow->head);
    for (size_t i = 0; flow->has_pipe && i < 2; i++)
        fd_close(&flow->pipe[i]);
}

void relay(struct flow *out, struct flow *back)
{
    /* The two ends have made their own choices about batching. */
    setsockopt(out->to, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(back->to, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    while (!back->ended || (!out->ended && !back->is_response)) {
        struct pollfd waits[2] = {awaited(out), awaited(back)};
        int ready = poll(waits, 2, out->ended || back->ended ? HALF_CLOSED_IDLE_MS : -1);

        if (ready == 0 || (ready < 0 && !fd_should_retry()))
            break;
        if (waits[0].revents)
            step(out);
        if (waits[1].revents)
            step(back);
    }
    flow_free(out);
    flow_free(back);
}

void relay_hang_up(int *fd)
{
    uint64_t deadline = clock_after(clock_now(), HANG_UP_WITHIN_MS);
    char unread[4096];

    shutdown(*fd, SHUT_WR);
    while (clock_now() < deadline && fd_wait(*fd, POLLIN, deadline) &&
           read(*fd, unread, sizeof(unread)) > 0)
        ;
    fd_close(fd);
}
