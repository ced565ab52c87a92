#include "proxy/passage.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fd.h"
#include "proxy/dial.h"
#include "proxy/relay.h"

#include <poll.h>
#include <unistd.h>

#define HEAD_WITHIN_MS 30000

size_t passage_read_head(int fd, struct buf *bytes)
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

/* Until the caller's proxy has agreed, the client's bytes would be more requests to it. */
static bool open_tunnel(struct passage *passage, const struct http_request *request)
{
    AUTO_BUF struct buf head = {0};
    size_t len = 0;

    http_write_request(request, passage->credentials, &head);
    if (fd_write_all(passage->server, head.data, head.len))
        len = passage_read_head(passage->server, &passage->early);

    unsigned status = http_status((struct span){buf_text(&passage->early), len});

    if (status / 100 != 2)
        return fail(&passage->why, "the caller's own proxy refused the tunnel, with status %u",
                    status);
    buf_drop(&passage->early, len);
    return true;
}

static bool deny(struct passage *passage, struct gate *gate, enum proxy_type type, const char *text)
{
    passage->denied = true;
    gate_tell(gate, type, text);
    return false;
}

bool passage_open(struct passage *passage, struct gate *gate, const struct http_request *request)
{
    const struct endpoint *endpoint = &request->endpoint;
    const struct upstream *upstream = request->is_tunnel ? &gate->for_tunnels : &gate->for_requests;
    char name[ENDPOINT_TEXT_SIZE];
    struct endpoint private;

    *passage = (struct passage){.server = -1};
    endpoint_format(endpoint, name);
    /* Check the name before it is looked up, since a lookup could itself carry data out. */
    if (!gate_allows(gate, endpoint)) {
        error_set(&passage->why, "%s is not allowed; allow it with --allow-host %s", name, name);
        return deny(passage, gate, PROXY_DENIED, name);
    }
    if (upstream->exists && !upstream_is_bypassed(gate->no_proxy, endpoint)) {
        passage->credentials = upstream->credentials;
        passage->server = dial_endpoint(&upstream->endpoint, NULL, &private, &passage->why);
        return passage->server >= 0 && (!request->is_tunnel || open_tunnel(passage, request));
    }
    passage->server = dial_endpoint(endpoint, gate, &private, &passage->why);
    if (private.port) {
        char address[ENDPOINT_TEXT_SIZE];
        AUTO_FREE char *both = xasprintf("%s %s", name, endpoint_format(&private, address));

        return deny(passage, gate, PROXY_PRIVATE, both);
    }
    return passage->server >= 0;
}

void passage_free(struct passage *passage)
{
    fd_close(&passage->server);
    buf_free(&passage->early);
}

bool passage_carry(struct gate *gate, const struct endpoint *to, int client)
{
    AUTO(passage_free) struct passage passage = {.server = -1};

    if (!passage_open(&passage, gate, &(struct http_request){.is_tunnel = true, .endpoint = *to}))
        return false;

    struct flow back = {.from = passage.server, .to = client};

    flow_feed(&back, buf_span(&passage.early));
    return relay(&(struct flow){.from = client, .to = passage.server}, &back);
}
