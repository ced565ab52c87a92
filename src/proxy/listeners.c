#include "proxy/listeners.h"

#include "base/alloc.h"
#include "base/fd.h"
#include "proto/router.h"
#include "proxy/address.h"
#include "proxy/dial.h"

static bool has(const struct listeners *listeners, enum service service, const struct endpoint *at)
{
    for (size_t i = 0; i < listeners->count; i++) {
        const struct listener *old = &listeners->items[i];

        if (old->service == service && old->at.family == at->family && old->at.port == at->port &&
            strcmp(old->at.name, at->name) == 0)
            return true;
    }
    return false;
}

static void add(struct listeners *listeners, struct listener listener)
{
    listeners->items = xgrow(listeners->items, listeners->count, sizeof(listener));
    listeners->items[listeners->count++] = listener;
}

static bool listen_at(struct listeners *listeners, enum service service, const struct endpoint *at,
                      const struct endpoint *target)
{
    const union address address = address_of(at);

    if (service == SERVE_FORWARD && has(listeners, service, at))
        return true;

    AUTO_FD int fd = gate_socket(service == SERVE_PUBLISH ? NULL : listeners->gate, at->family);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &address.any, address_len(&address)) < 0 || listen(fd, SOMAXCONN) < 0)
        return false;
    add(listeners,
        (struct listener){.fd = fd_take(&fd), .service = service, .at = *at, .target = *target});
    return true;
}

bool listeners_add_http(struct listeners *listeners, uint16_t port, struct error *err)
{
    const struct endpoint at = {.name = "127.0.0.1", .family = AF_INET, .port = port};

    return listen_at(listeners, SERVE_HTTP, &at, &at) || fail_errno(err, "cannot start the proxy");
}

bool listeners_publish(struct listeners *listeners, const char *text, struct error *err)
{
    struct port_pair pair;

    if (!port_pair_parse(text, &pair, err))
        return false;
    const struct endpoint outside = {.name = "127.0.0.1", .family = AF_INET, .port = pair.outside};
    const struct endpoint inside = {.name = "localhost", .family = AF_UNSPEC, .port = pair.inside};

    if (listen_at(listeners, SERVE_PUBLISH, &outside, &inside))
        return true;
    error_set_errno(err, "--publish %s: cannot listen on the host's 127.0.0.1:%u", text,
                    (unsigned)pair.outside);
    return fail(err, "%s; choose another HOSTPORT", err->text);
}

/* Clients skip the proxy for loopback, so an allowed loopback port is forwarded as it is. */
static bool forward(struct listeners *listeners, const struct endpoint *rule)
{
    struct endpoint addresses[2];
    size_t count = dial_spell_out(rule, addresses);

    if (!listen_at(listeners, SERVE_FORWARD, &addresses[0], rule))
        return false;
    if (count > 1)
        listen_at(listeners, SERVE_FORWARD, &addresses[1], rule);
    return true;
}

/* An address that cannot be routed, as where IPv6 is off, is still reached by the HTTP proxy. */
static void route(struct listeners *listeners, const struct endpoint *rule)
{
    const struct endpoint at = {.family = rule->family == AF_INET6 ? AF_INET6 : AF_INET,
                                .port = rule->port};
    union address asked = {.v6 = {0}};
    struct fd_list fds = {0};
    char byte;

    asked.v4 =
        (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(STAND_IN_FIRST)};
    if (rule->family != AF_UNSPEC)
        asked = address_of(rule);
    asked.v4.sin_port = has(listeners, SERVE_DIRECT, &at) ? 0 : htons(rule->port);
    if (listeners->router < 0 || (rule->family == AF_UNSPEC && asked.v4.sin_port == 0))
        return;
    if (send(listeners->router, &asked, sizeof(asked), MSG_NOSIGNAL) > 0 &&
        fd_receive(listeners->router, &byte, 1, fds.items, &fds.count) > 0 && fds.count == 1)
        add(listeners, (struct listener){.fd = fds.items[0], .service = SERVE_DIRECT, .at = at});
}

bool listeners_allow(struct listeners *listeners, const char *text, struct error *err)
{
    size_t count_before = listeners->count;
    struct endpoint rule;
    uint16_t ports[3];

    if (!endpoint_parse_rule(text, &rule, err))
        return false;
    endpoint_rule_ports(&rule, ports);
    for (const uint16_t *port = ports; *port; port++) {
        rule.port = *port;
        if (!endpoint_is_loopback(&rule)) {
            route(listeners, &rule);
        } else if (!forward(listeners, &rule)) {
            while (listeners->count > count_before)
                fd_close(&listeners->items[--listeners->count].fd);
            return fail_errno(err, "%s: cannot take port %u inside the sandbox", text,
                              (unsigned)*port);
        }
    }
    gate_add_rule(listeners->gate, text);
    return true;
}
