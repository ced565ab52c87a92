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
/* After a reset, how long the other side may go without taking the bytes that came before it. */
#define RESET_IDLE_MS 2000
#define HANG_UP_WITHIN_MS 1000

static void stop_reading_heads(struct flow *flow)
{
    flow->head_done = true;
    buf_add(&flow->pending, flow->held.data, flow->held.len);
    buf_free(&flow->held);
}

static void pass_heads(struct flow *flow)
{
    unsigned status;

    /* After an interim response comes another head. What we cannot read passes as it is. */
    do {
        struct span head = {flow->held.data, http_head_len(buf_span(&flow->held))};

        if (head.len == 0 && flow->held.len < HTTP_HEAD_LIMIT)
            return;
        status = head.len ? http_status(head) : 0;
        if (status < 100)
            break;
        http_write_response(head, &flow->pending);
        buf_drop(&flow->held, head.len);
        flow->upgraded = status == HTTP_SWITCHING_PROTOCOLS;
    } while (status < 200 && !flow->upgraded);
    stop_reading_heads(flow);
}

static bool reads_heads(const struct flow *flow)
{
    return flow->is_response && !flow->head_done;
}

void flow_feed(struct flow *flow, struct span bytes)
{
    if (flow->awaits_upgrade || reads_heads(flow))
        buf_add(&flow->held, bytes.data, bytes.len);
    else
        buf_add(&flow->pending, bytes.data, flow->body ? body_take(flow->body, bytes) : bytes.len);
    if (reads_heads(flow))
        pass_heads(flow);
}

/* The server has answered. Unless it agreed, what the client sent early is thrown away. */
static void settle_upgrade(struct flow *out, struct flow *back)
{
    out->awaits_upgrade = false;
    if (back->upgraded) {
        out->body = NULL;
        back->is_response = false;
        buf_add(&out->pending, out->held.data, out->held.len);
    }
    buf_free(&out->held);
}

static bool has_unsent(const struct flow *flow)
{
    return flow->piped > 0 || flow->written < flow->pending.len;
}

static void end(struct flow *flow)
{
    if (!flow->cut)
        shutdown(flow->to, SHUT_WR);
    flow->ended = true;
}

/*
 * The socket that `flow` reads has failed. The kernel says so only once, to whichever call comes
 * first, and what it had received can still be read. EPIPE means that the stream had ended first.
 */
static void note_failure(struct flow *flow, struct flow *reverse, int cause)
{
    flow->failed = true;
    flow->cut |= cause != EPIPE;
    reverse->ended = true;
}

static void send_some(struct flow *flow, struct flow *reverse)
{
    ssize_t len = flow->piped
                      ? splice(flow->pipe[0], NULL, flow->to, NULL, flow->piped, SPLICE_F_NONBLOCK)
                      : write(flow->to, flow->pending.data + flow->written,
                              flow->pending.len - flow->written);

    if (len < 0 && !fd_should_retry())
        note_failure(reverse, flow, errno);
    if (len > 0 && flow->piped)
        flow->piped -= (size_t)len;
    else if (len > 0)
        flow->written += (size_t)len;
}

/* A long stream moves through a pipe, uncopied. Short ones are not worth two more descriptors. */
static bool should_splice(struct flow *flow)
{
    if (!flow->has_pipe && flow->moved >= SPLICE_AFTER && !flow->body && !reads_heads(flow) &&
        pipe2(flow->pipe, O_CLOEXEC) == 0) {
        flow->has_pipe = true;
        buf_free(&flow->pending);
    }
    return flow->has_pipe;
}

static void receive_some(struct flow *flow, struct flow *reverse)
{
    char bytes[CHUNK];
    bool splicing = should_splice(flow);
    ssize_t len = splicing ? splice(flow->from, NULL, flow->pipe[1], NULL, MIB, SPLICE_F_NONBLOCK)
                           : read(flow->from, bytes, sizeof(bytes));

    buf_truncate(&flow->pending, 0);
    flow->written = 0;
    if (len < 0 && fd_should_retry())
        return;
    if (len < 0)
        note_failure(flow, reverse, errno);
    if (len <= 0) {
        /* An unfinished head goes first. The next read then finds the end again. */
        if (flow->held.len > 0)
            stop_reading_heads(flow);
        else
            end(flow);
        return;
    }
    if (splicing) {
        if (flow->moved >= GROW_AFTER)
            pipe_grow_if_flooded(flow->pipe[1], flow->moved - GROW_AFTER, (size_t)len);
        flow->piped = (size_t)len;
    } else {
        flow_feed(flow, (struct span){bytes, (size_t)len});
    }
    flow->moved += (size_t)len;
}

static bool wants_input(const struct flow *flow)
{
    return !flow->ended && !has_unsent(flow) && !flow->awaits_upgrade;
}

static bool wants_room(const struct flow *flow)
{
    return !flow->ended && has_unsent(flow);
}

/* What to wait for on the socket that `flow` reads. Even with no events, poll tells of a reset. */
static struct pollfd awaited(const struct flow *flow, const struct flow *reverse)
{
    short events = (short)((wants_input(flow) ? POLLIN : 0) | (wants_room(reverse) ? POLLOUT : 0));

    return (struct pollfd){.fd = events || !flow->hung_up ? flow->from : -1, .events = events};
}

/* `at_from` and `at_to` are what poll said of the flow's two sockets. */
static void step(struct flow *flow, struct flow *reverse, short at_from, short at_to)
{
    int cause = 0;

    if (at_from & POLLERR)
        getsockopt(flow->from, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof(cause)});
    if (cause)
        note_failure(flow, reverse, cause);
    flow->hung_up |= (at_from & (POLLHUP | POLLERR)) != 0;
    bool receives = wants_input(flow) && (at_from & ~POLLOUT);

    if (receives)
        receive_some(flow, reverse);
    if (wants_room(flow) && (receives || (at_to & ~POLLIN)))
        send_some(flow, reverse);
    if (wants_input(flow) && flow->body && flow->body->state == BODY_BROKEN)
        end(flow);
}

static int patience_ms(const struct flow *out, const struct flow *back)
{
    if (out->failed || back->failed)
        return RESET_IDLE_MS;
    return out->ended || back->ended ? HALF_CLOSED_IDLE_MS : -1;
}

/* False if it gave up before the end. */
static bool copy(struct flow *out, struct flow *back)
{
    while (!back->ended || (!out->ended && (!back->is_response || out->failed))) {
        struct pollfd waits[2] = {awaited(out, back), awaited(back, out)};
        int ready = poll(waits, 2, patience_ms(out, back));

        if (ready == 0 || (ready < 0 && !fd_should_retry()))
            return false;
        step(out, back, waits[0].revents, waits[1].revents);
        step(back, out, waits[1].revents, waits[0].revents);
        if (out->awaits_upgrade && (back->head_done || back->ended))
            settle_upgrade(out, back);
    }
    return true;
}

/* A reset throws away what the socket has not sent yet, so wait for that to leave. */
static void await_sent(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){1}, sizeof(int));
    fd_wait(fd, POLLOUT, clock_after(clock_now(), RESET_IDLE_MS));
}

static void flow_free(struct flow *flow)
{
    buf_free(&flow->pending);
    buf_free(&flow->held);
    for (size_t i = 0; flow->has_pipe && i < 2; i++)
        fd_close(&flow->pipe[i]);
}

bool relay(struct flow *out, struct flow *back)
{
    /* The two ends have made their own choices about batching. */
    setsockopt(out->to, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(back->to, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    bool finished = copy(out, back);
    /* A side that had ended its stream before it failed has lost nothing that it sent. */
    bool clean = finished && !out->cut && !back->cut;

    if (finished && !clean)
        await_sent(out->cut ? out->to : back->to);
    if (!clean) {
        relay_reset_on_close(out->to, true);
        relay_reset_on_close(back->to, true);
    }
    flow_free(out);
    flow_free(back);
    return clean;
}

void relay_reset_on_close(int fd, bool reset)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = reset},
               sizeof(struct linger));
}

void relay_hang_up(int fd)
{
    uint64_t deadline = clock_after(clock_now(), HANG_UP_WITHIN_MS);
    char unread[4096];

    shutdown(fd, SHUT_WR);
    while (clock_now() < deadline && fd_wait(fd, POLLIN, deadline) &&
           read(fd, unread, sizeof(unread)) > 0)
        ;
}
