#include "proxy/http_route.h"

#include "base/fd.h"
#include "proxy/passage.h"
#include "proxy/relay.h"

#include <stdio.h>

void http_route_refuse(int client, const char *status, const char *why)
{
    AUTO_BUF struct buf response = {0};

    http_write_refusal(status, why, &response);
    fd_write_all(client, response.data, response.len);
}

static void refuse(int client, const struct http_request *request, const struct passage *passage)
{
    char name[ENDPOINT_TEXT_SIZE], status[ENDPOINT_TEXT_SIZE + 64];

    /* For a tunnel, clients show the status line and nothing else. */
    snprintf(status, sizeof(status), "403 Forbidden (sbxrun: see --allow-host %s)",
             endpoint_format(&request->endpoint, name));
    http_route_refuse(client, passage->denied ? status : "502 Bad Gateway", passage->why.text);
}

/* `early` is what the client sent after the head. */
static bool carry(struct gate *gate, int client, struct http_request *request, struct span early)
{
    AUTO(passage_free) struct passage passage = {.server = -1};

    if (!passage_open(&passage, gate, request)) {
        refuse(client, request, &passage);
        return true;
    }

    struct flow out = {.from = client, .to = passage.server},
                back = {.from = passage.server, .to = client};

    if (request->is_tunnel) {
        buf_puts(&back.pending, "HTTP/1.1 200 Connection established\r\n\r\n");
        flow_feed(&back, buf_span(&passage.early));
    } else {
        http_write_request(request, passage.credentials, &out.pending);
        out.body = &request->body;
        out.awaits_upgrade = request->is_upgrade;
        back.is_response = true;
    }
    flow_feed(&out, early);
    return relay(&out, &back);
}

bool http_route_serve(struct gate *gate, int client)
{
    AUTO_BUF struct buf asked = {0};
    struct http_request request;
    size_t len = passage_read_head(client, &asked);
    const char *wrong = "the request is unfinished";

    if (len > 0)
        wrong = http_parse_request((struct span){asked.data, len}, &request);
    if (!wrong)
        return carry(gate, client, &request, (struct span){asked.data + len, asked.len - len});
    if (len == 0 && asked.len >= HTTP_HEAD_LIMIT)
        http_route_refuse(client, "431 Request Header Fields Too Large",
                          "a request's head may have 64K at most");
    else
        http_route_refuse(client, "400 Bad Request", wrong);
    return true;
}
