#include "proxy/http_route.h"

#include "proxy/dial.h"
#include "proxy/http.h"
#include "proxy/relay.h"

#include <stdio.h>
#include <unistd.h>

#define HEAD_WITHIN_MS 30000
#define BAD_GATEWAY "502 Bad Gateway"

struct exchange {
    struct gate *gate;
    int client, server;
    struct buf asked, answered; /* heads, and perhaps what came with them */
    struct http_request request;
    const char *credentials; /* for the upstream proxy; NULL if the server is reached directly */
};

void http_route_refuse(int client, const char *status, const char *why)
{
    AUTO_BUF struct buf response = {0};

    http_write_refusal(status, why, &response);
    fd_write_all(client, response.data, response.len);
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

static bool deny(const struct exchange *exchange, const char *why)
{
    char name[ENDPOINT_TEXT_SIZE], status[ENDPOINT_TEXT_SIZE + 64];

    /* For a tunnel, clients show the status line and nothing else. */
    endpoint_format(&exchange->request.endpoint, name);
    snprintf(status, sizeof(status), "403 Forbidden (sbxrun: see --allow-host %s)", name);
    gate_tell(exchange->gate, PROXY_DENIED, name);
    http_route_refuse(exchange->client, status, why);
    return false;
}

static bool connect_server(struct exchange *exchange)
{
    const struct endpoint *endpoint = &exchange->request.endpoint;
    const struct upstream *upstream =
        exchange->request.is_tunnel ? &exchange->gate->for_tunnels : &exchange->gate->for_requests;
    char name[ENDPOINT_TEXT_SIZE];
    struct error err;
    bool forbidden;

    /* Check the name before it is looked up, since a lookup could itself carry data out. */
    if (!gate_allows(exchange->gate, endpoint)) {
        endpoint_format(endpoint, name);
        error_set(&err, "%s is not allowed; allow it with --allow-host %s", name, name);
        return deny(exchange, err.text);
    }
    if (upstream->exists && !upstream_is_bypassed(exchange->gate->no_proxy, endpoint)) {
        exchange->credentials = upstream->credentials;
        exchange->server = dial_endpoint(&upstream->endpoint, NULL, &forbidden, &err);
    } else {
        exchange->server = dial_endpoint(endpoint, exchange->gate, &forbidden, &err);
    }
    if (forbidden)
        return deny(exchange, err.text);
    if (exchange->server < 0)
        http_route_refuse(exchange->client, BAD_GATEWAY, err.text);
    return exchange->server >= 0;
}

/* Until the upstream proxy has agreed, the client's bytes would be more requests to it. */
static bool open_tunnel(struct exchange *exchange, struct flow *back)
{
    size_t len = 0;

    if (exchange->credentials) {
        AUTO_BUF struct buf request = {0};
        struct error err;

        http_write_request(&exchange->request, exchange->credentials, &request);
        if (fd_write_all(exchange->server, request.data, request.len))
            len = read_head(exchange->server, &exchange->answered);
        unsigned status = http_status((struct span){buf_text(&exchange->answered), len});

        if (status / 100 != 2) {
            error_set(&err, "the caller's own proxy refused the tunnel, with status %u", status);
            http_route_refuse(exchange->client, BAD_GATEWAY, err.text);
            return false;
        }
    }
    buf_puts(&back->pending, "HTTP/1.1 200 Connection established\r\n\r\n");
    flow_feed(back,
              (struct span){buf_text(&exchange->answered) + len, exchange->answered.len - len});
    return true;
}

static bool carry(struct exchange *exchange, size_t head_len)
{
    struct flow out = {.from = exchange->client, .to = exchange->server},
                back = {.from = exchange->server, .to = exchange->client};

    if (!exchange->request.is_tunnel) {
        http_write_request(&exchange->request, exchange->credentials, &out.pending);
        out.body = &exchange->request.body;
        out.awaits_upgrade = exchange->request.is_upgrade;
        back.is_response = true;
    } else if (!open_tunnel(exchange, &back)) {
        return true;
    }
    flow_feed(&out, (struct span){exchange->asked.data + head_len, exchange->asked.len - head_len});
    return relay(&out, &back);
}

bool http_route_serve(struct gate *gate, int client)
{
    struct exchange exchange = {.gate = gate, .client = client, .server = -1};
    size_t len = read_head(client, &exchange.asked);
    const char *wrong = "the request is unfinished";
    bool clean = true;

    if (len > 0)
        wrong = http_parse_request((struct span){exchange.asked.data, len}, &exchange.request);
    if (len == 0 && exchange.asked.len >= HTTP_HEAD_LIMIT)
        http_route_refuse(client, "431 Request Header Fields Too Large",
                          "a request's head may have 64K at most");
    else if (wrong)
        http_route_refuse(client, "400 Bad Request", wrong);
    else if (connect_server(&exchange))
        clean = carry(&exchange, len);
    fd_close(&exchange.server);
    buf_free(&exchange.asked);
    buf_free(&exchange.answered);
    return clean;
}
