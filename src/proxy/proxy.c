#include "proxy/proxy.h"

#include "base/alloc.h"
#include "proxy/address.h"
#include "proxy/dial.h"
#include "proxy/http_route.h"
#include "proxy/relay.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MOST_CONNECTIONS 512
#define STACK_BYTES (512 * KIB)
#define REST_MS 20

enum service {
    SERVE_HTTP,    /* inside */
    SERVE_FORWARD, /* inside, to the host's loopback */
    SERVE_PUBLISH, /* on the host, to the sandbox's loopback */
};

struct listener {
    int fd;
    enum service service;
    struct endpoint at, target;
};

struct proxy {
    struct gate gate;
    struct listener *listeners;
    size_t count;
    atomic_uint connections;
};

struct accepted {
    struct proxy *proxy;
    struct listener from;
    int fd;
};

static bool listen_at(struct proxy *proxy, enum service service, const struct endpoint *at,
                      const struct endpoint *target)
{
    const union address address = address_of(at);

    for (const struct listener *old = proxy->listeners;
         service == SERVE_FORWARD && old < proxy->listeners + proxy->count; old++)
        if (old->service == service && old->at.port == at->port &&
            strcmp(old->at.name, at->name) == 0)
            return true;
    int fd = service == SERVE_PUBLISH
                 ? socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)
                 : gate_inside_socket(&proxy->gate, at->family);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &address.any, address_len(&address)) < 0 || listen(fd, SOMAXCONN) < 0) {
        fd_close(&fd);
        return false;
    }
    proxy->listeners = xgrow(proxy->listeners, proxy->count, sizeof(*proxy->listeners));
    proxy->listeners[proxy->count++] = (struct listener){fd, service, *at, *target};
    return true;
}

/* Clients skip the proxy for loopback, so an allowed loopback port is also forwarded as it is. */
static bool allow(struct proxy *proxy, const char *text, struct error *err)
{
    struct endpoint rule, addresses[2];
    uint16_t ports[3];

    if (!endpoint_parse_rule(text, &rule, err))
        return false;
    endpoint_rule_ports(&rule, ports);
    for (const uint16_t *port = ports; *port && endpoint_is_loopback(&rule); port++) {
        rule.port = *port;
        size_t count = dial_spell_out(&rule, addresses);

        if (!listen_at(proxy, SERVE_FORWARD, &addresses[0], &rule))
            return fail_errno(err, "%s: cannot take port %u inside the sandbox", text,
                              (unsigned)*port);
        if (count > 1)
            listen_at(proxy, SERVE_FORWARD, &addresses[1], &rule);
    }
    gate_add_rule(&proxy->gate, text);
    return true;
}

static bool publish(struct proxy *proxy, const char *text, struct error *err)
{
    struct port_pair pair;

    if (!port_pair_parse(text, &pair, err))
        return false;
    if (listen_at(proxy, SERVE_PUBLISH, &(struct endpoint){"127.0.0.1", AF_INET, pair.outside},
                  &(struct endpoint){"localhost", AF_UNSPEC, pair.inside}))
        return true;
    error_set_errno(err, "--publish %s: cannot listen on the host's 127.0.0.1:%u", text,
                    (unsigned)pair.outside);
    return fail(err, "%s; choose another HOSTPORT", err->text);
}

static bool open_all(struct proxy *proxy, const struct policy *policy, uint16_t port,
                     struct error *err)
{
    const struct endpoint http = {"127.0.0.1", AF_INET, port};
    bool ok =
        port == 0 ||
        (gate_read_upstreams(&proxy->gate, err) &&
         (listen_at(proxy, SERVE_HTTP, &http, &http) || fail_errno(err, "cannot start the proxy")));

    for (size_t i = 0; ok && i < policy->publish.count; i++)
        ok = publish(proxy, policy->publish.items[i], err);
    for (size_t i = 0; ok && i < policy->allow_host.count; i++)
        ok = allow(proxy, policy->allow_host.items[i], err) ||
             fail(err, "--allow-host %s", err->text);
    return ok;
}

static void forward(struct accepted *connection)
{
    int server =
        dial_address(&connection->from.target,
                     connection->from.service == SERVE_PUBLISH ? &connection->proxy->gate : NULL);

    if (server >= 0) {
        relay(&(struct flow){.from = connection->fd, .to = server},
              &(struct flow){.from = server, .to = connection->fd});
    } else {
        /* A reset is the nearest thing to a refusal that is left once we have accepted. */
        setsockopt(connection->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                   sizeof(struct linger));
    }
    fd_close(&server);
    fd_close(&connection->fd);
}

static void *serve(void *context)
{
    struct accepted *connection = context;

    if (connection->from.service == SERVE_HTTP) {
        http_route_serve(&connection->proxy->gate, connection->fd);
        relay_hang_up(&connection->fd);
    } else {
        forward(connection);
    }
    atomic_fetch_sub(&connection->proxy->connections, 1);
    free(connection);
    return NULL;
}

static void accept_one(struct proxy *proxy, const struct listener *listener,
                       const pthread_attr_t *attributes)
{
    /* cppcheck-suppress nullPointer ; accept4 takes NULL */
    int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    pthread_t thread;

    if (fd < 0) {
        /* Out of descriptors, the listener stays ready. */
        poll(NULL, 0, fd_should_retry() ? 0 : REST_MS);
        return;
    }
    struct accepted *connection = xcalloc(1, sizeof(*connection));

    *connection = (struct accepted){proxy, *listener, fd};
    if (atomic_fetch_add(&proxy->connections, 1) < MOST_CONNECTIONS &&
        pthread_create(&thread, attributes, serve, connection) == 0)
        return;
    atomic_fetch_sub(&proxy->connections, 1);
    if (listener->service == SERVE_HTTP)
        http_route_refuse(fd, "503 Service Unavailable",
                          "too many connections at once; close some");
    shutdown(fd, SHUT_WR);
    close(fd);
    free(connection);
}

static void grant(struct proxy *proxy, const struct frame *frame)
{
    char *rule = xstrndup(frame->body.data, frame->body.len);
    struct error err;
    bool ok = allow(proxy, rule, &err);

    gate_tell(&proxy->gate, ok ? PROXY_DONE : PROXY_FAILED, ok ? "" : err.text);
    free(rule);
}

static void run(struct proxy *proxy)
{
    pthread_attr_t attributes;
    struct channel orders;
    struct frame frame;
    struct loop loop;

    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    channel_init(&orders, proxy->gate.supervisor);
    loop = loop_new();
    while (!orders.ended) {
        channel_watch(&orders, &loop, true);
        for (size_t i = 0; i < proxy->count; i++)
            loop_watch(&loop, proxy->listeners[i].fd, POLLIN);
        loop_wait(&loop);
        for (size_t i = 0; i < proxy->count; i++)
            if (loop_ready(&loop, proxy->listeners[i].fd, POLLIN))
                accept_one(proxy, &proxy->listeners[i], &attributes);
        channel_step(&orders, &loop);
        while (channel_next(&orders, &frame))
            grant(proxy, &frame);
    }
}

void proxy_main(const struct policy *policy, uint16_t port, int supervisor, int socket_service)
{
    struct proxy proxy = {0};
    struct error err;

    undo_forget_all();
    prctl(PR_SET_NAME, "sbxrun-proxy");
    gate_init(&proxy.gate, supervisor, socket_service);
    if (setsid() < 0 || !fd_detach((const int[]){supervisor, socket_service}, 2))
        _exit(EXIT_OWN_FAILURE);
    fd_raise_limit();
    bool ok = open_all(&proxy, policy, port, &err);

    gate_tell(&proxy.gate, ok ? PROXY_DONE : PROXY_FAILED, ok ? "" : err.text);
    if (ok)
        run(&proxy);
    _exit(0);
}
