#include "proxy/proxy.h"

#include "base/alloc.h"
#include "proxy/address.h"
#include "proxy/confine.h"
#include "proxy/dial.h"
#include "proxy/http_route.h"
#include "proxy/places.h"
#include "proxy/relay.h"

#include <sys/prctl.h>
#include <unistd.h>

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
    struct places places;
};

struct accepted {
    struct proxy *proxy;
    struct listener from;
    struct place place;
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
    AUTO_FD int fd = gate_socket(service == SERVE_PUBLISH ? NULL : &proxy->gate, at->family);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &address.any, address_len(&address)) < 0 || listen(fd, SOMAXCONN) < 0)
        return false;
    proxy->listeners = xgrow(proxy->listeners, proxy->count, sizeof(*proxy->listeners));
    proxy->listeners[proxy->count++] =
        (struct listener){.fd = fd_take(&fd), .service = service, .at = *at, .target = *target};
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
    const struct endpoint outside = {.name = "127.0.0.1", .family = AF_INET, .port = pair.outside};
    const struct endpoint inside = {.name = "localhost", .family = AF_UNSPEC, .port = pair.inside};

    if (listen_at(proxy, SERVE_PUBLISH, &outside, &inside))
        return true;
    error_set_errno(err, "--publish %s: cannot listen on the host's 127.0.0.1:%u", text,
                    (unsigned)pair.outside);
    return fail(err, "%s; choose another HOSTPORT", err->text);
}

static bool open_all(struct proxy *proxy, const struct policy *policy, uint16_t port,
                     struct error *err)
{
    const struct endpoint http = {.name = "127.0.0.1", .family = AF_INET, .port = port};

    if (port && !gate_read_upstreams(&proxy->gate, err))
        return false;
    /* A low port of the host takes a capability. One inside does not: our user owns that network.
     */
    for (size_t i = 0; i < policy->publish.count; i++)
        if (!publish(proxy, policy->publish.items[i], err))
            return false;
    if (!confine_proxy(err))
        return fail(err, "cannot confine the proxy: %s", err->text);
    if (port && !listen_at(proxy, SERVE_HTTP, &http, &http))
        return fail_errno(err, "cannot start the proxy");
    for (size_t i = 0; i < policy->allow_host.count; i++)
        if (!allow(proxy, policy->allow_host.items[i], err))
            return fail(err, "--allow-host %s", err->text);
    return true;
}

/* False if the client is to get a reset, which is also the nearest thing to a refusal. */
static bool forward(struct gate *gate, const struct listener *from, int client)
{
    AUTO_FD int server = dial_address(&from->target, from->service == SERVE_PUBLISH ? gate : NULL);

    if (server < 0)
        return false;
    return relay(&(struct flow){.from = client, .to = server},
                 &(struct flow){.from = server, .to = client});
}

static void *serve(void *context)
{
    AUTO_FREE struct accepted *connection = context;
    struct proxy *proxy = connection->proxy;
    AUTO_FD int client = connection->place.client;
    bool clean;

    /* If the proxy is killed, the command must not take that for the end of a stream. */
    if (connection->from.service != SERVE_PUBLISH)
        relay_reset_on_close(client, true);
    if (connection->from.service == SERVE_HTTP)
        clean = http_route_serve(&proxy->gate, client);
    else
        clean = forward(&proxy->gate, &connection->from, client);
    relay_reset_on_close(client, !clean);
    if (clean)
        relay_hang_up(client);
    places_leave(&proxy->places, &connection->place);
    return NULL;
}

static void turn_away(enum service service, int client)
{
    if (service == SERVE_HTTP) {
        http_route_refuse(client, "503 Service Unavailable",
                          "too many connections at once; close some");
        shutdown(client, SHUT_WR);
    } else {
        relay_reset_on_close(client, true);
    }
    close(client);
}

static void accept_one(struct proxy *proxy, const struct listener *listener,
                       const pthread_attr_t *attributes)
{
    /* cppcheck-suppress nullPointer ; accept4 takes NULL */
    int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    pthread_t thread;

    if (fd < 0) {
        /* When descriptors run out the listener stays ready, so pause rather than spin. */
        poll(NULL, 0, fd_should_retry() ? 0 : REST_MS);
        return;
    }
    struct accepted *connection = xcalloc(1, sizeof(*connection));

    *connection = (struct accepted){.proxy = proxy, .from = *listener, .place.client = fd};
    if (places_enter(&proxy->places, &connection->place)) {
        if (pthread_create(&thread, attributes, serve, connection) == 0)
            return;
        places_leave(&proxy->places, &connection->place);
    }
    turn_away(listener->service, fd);
    free(connection);
}

static void grant(struct proxy *proxy, const struct frame *frame)
{
    AUTO_FREE char *rule = xstrndup(frame->body.data, frame->body.len);
    size_t count_before = proxy->count;
    struct error err;

    if (allow(proxy, rule, &err)) {
        gate_tell(&proxy->gate, PROXY_DONE, "");
        return;
    }
    /* A rule can have several ports, and a grant that fails must leave none of them open. */
    while (proxy->count > count_before)
        fd_close(&proxy->listeners[--proxy->count].fd);
    gate_tell(&proxy->gate, PROXY_FAILED, err.text);
}

static void run(struct proxy *proxy)
{
    pthread_attr_t attributes;
    struct channel orders;
    struct frame frame;
    AUTO_LOOP struct loop loop = loop_new();

    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    channel_init(&orders, proxy->gate.supervisor);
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
    struct proxy proxy = {.gate = {.lock = PTHREAD_MUTEX_INITIALIZER,
                                   .supervisor = supervisor,
                                   .socket_service = socket_service}};
    struct error err;

    undo_forget_all();
    places_init(&proxy.places);
    prctl(PR_SET_NAME, "sbxrun-proxy");
    if (setsid() < 0 || !fd_detach((const int[]){supervisor, socket_service}, 2))
        _exit(EXIT_OWN_FAILURE);
    fd_raise_limit();
    if (!open_all(&proxy, policy, port, &err)) {
        gate_tell(&proxy.gate, PROXY_FAILED, err.text);
        _exit(0);
    }
    gate_tell(&proxy.gate, PROXY_DONE, "");
    run(&proxy);
    _exit(0);
}
