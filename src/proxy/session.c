#include "proxy/session.h"

#include "proxy/dial.h"
#include "proxy/http.h"
#include "proxy/relay.h"

#include <stdio.h>
#include <unistd.h>

#define HEAD_WITHIN_MS 30000
#define BAD_GATEWAY "502 Bad Gateway"

struct session {
    struct gate *gate;
    int client, server;
    struct buf asked, answered; /* heads, and perhaps what came with them */
    struct http_request request;
    const struct upstream *upstream; /* or NULL */
};

void session_refuse(int client, const char *status, const char *why)
{
    struct buf response = {0};

    http_write_refusal(status, why, &response);
    fd_write_all(client, response.data, response.len);
    buf_free(&response);
}

/* Returns the head's length, or 0. */
static size_t read_head(int fd, struct buf *bytes)
{
    uint64_t deadline = clock_after(clock_now(), HEAD_WITHIN_MS);
    size_t len;

    while ((len = http_head_len(buf_span(bytes))) == 0 && bytes->len < HTTP_HEAD_LIMIT &&
           fd_wait(fd, POLLIN, deadline)) {
        size_t room = MIN(4 * KIB, HTTP_HEAD_LIMIT - bytes->len);
        ssize_t got = read(fd, buf_reserve(bytes, room), room);

        if (got == 0 || (got < 0 && !fd_should_retry()))
            break;
        buf_commit(bytes, (size_t)MAX(got, 0));
    }
    return len;
}

static bool deny(const struct session *session, const char *why)
{
    char name[HOST_TEXT_SIZE], status[HOST_TEXT_SIZE + 64];

    /* For a tunnel, clients show the status line and nothing else. */
    host_format(&session->request.host, name);
    snprintf(status, sizeof(status), "403 Forbidden (sbxrun: see --allow-host %s)", name);
    gate_tell(session->gate, PROXY_DENIED, name);
    session_refuse(session->client, status, why);
    return false;
}

static bool connect_server(struct session *session)
{
    const struct host *host = &session->request.host;
    const struct upstream *upstream =
        session->request.is_tunnel ? &session->gate->for_tunnels : &session->gate->for_requests;
    char name[HOST_TEXT_SIZE];
    struct error err;
    bool forbidden;

    /* Before any lookup, which would itself carry data out. */
    if (!gate_allows(session->gate, host)) {
        host_format(host, name);
        error_set(&err, "%s is not allowed; allow it with --allow-host %s", name, name);
        return deny(session, err.text);
    }
    if (upstream->exists && !upstream_is_bypassed(session->gate->no_proxy, host))
        session->upstream = upstream;
    session->server = session->upstream ? dial_host(&upstream->host, NULL, &forbidden, &err)
                                        : dial_host(host, session->gate, &forbidden, &err);
    if (forbidden)
        return deny(session, err.text);
    if (session->server < 0)
        session_refuse(session->client, BAD_GATEWAY, err.text);
    return session->server >= 0;
}

/* Until the upstream proxy has agreed, the client's bytes would be more requests to it. */
static bool open_tunnel(struct session *session, struct flow *back)
{
    size_t len = 0;

    if (session->upstream) {
        struct buf request = {0};
        struct error err;

        http_write_request(&session->request, session->upstream->credentials, &request);
        len = fd_write_all(session->server, request.data, request.len)
                  ? read_head(session->server, &session->answered)
                  : 0;
        buf_free(&request);
        unsigned status = http_status((struct span){buf_text(&session->answered), len});

        if (status / 100 != 2) {
            error_set(&err, "the caller's own proxy refused the tunnel, with status %u", status);
            session_refuse(session->client, BAD_GATEWAY, err.text);
            return false;
        }
    }
    buf_puts(&back->pending, "HTTP/1.1 200 Connection established\r\n\r\n");
    flow_feed(back, (struct span){buf_text(&session->answered) + len, session->answered.len - len});
    return true;
}

static void carry(struct session *session, size_t head_len)
{
    struct flow out = {.from = session->client, .to = session->server},
                back = {.from = session->server, .to = session->client};

    if (!session->request.is_tunnel) {
        http_write_request(&session->request,
                           session->upstream ? session->upstream->credentials : NULL, &out.pending);
        out.body = &session->request.body;
        back.is_response = true;
    } else if (!open_tunnel(session, &back)) {
        return;
    }
    flow_feed(&out, (struct span){session->asked.data + head_len, session->asked.len - head_len});
    relay(&out, &back);
}

void session_serve(struct gate *gate, int client)
{
    struct session session = {.gate = gate, .client = client, .server = -1};
    size_t len = read_head(client, &session.asked);
    const char *wrong =
        len ? http_parse_request((struct span){session.asked.data, len}, &session.request)
            : "the request is unfinished";

    if (len == 0 && session.asked.len >= HTTP_HEAD_LIMIT)
        session_refuse(client, "431 Request Header Fields Too Large",
                       "a request's head may have 64K at most");
    else if (wrong)
        session_refuse(client, "400 Bad Request", wrong);
    else if (connect_server(&session))
        carry(&session, len);
    fd_close(&session.server);
    buf_free(&session.asked);
    buf_free(&session.answered);
}
