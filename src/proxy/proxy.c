#include "proxy/proxy.h"

#include "base/alloc.h"
#include "proxy/address.h"
#include "proxy/dial.h"
#include "proxy/http_route.h"
#include "proxy/relay.h"

#include <stdatomic.h>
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
    if (port && !listen_at(proxy, SERVE_HTTP, &http, &http))
        return fail_errno(err, "cannot start the proxy");
    for (size_t i = 0; i < policy->publish.count; i++)
        if (!publish(proxy, policy->publish.items[i], err))
            return false;
    for (size_t i = 0; i < policy->allow_host.count; i++)
        if (!allow(proxy, policy->allow_host.items[i], err))
            return fail(err, "--allow-host %s", err->text);
    return true;
}

static void forward(struct gate *gate, const struct listener *from, int accepted)
{
    const struct linger reset = {.l_onoff = 1, .l_linger = 0};
    AUTO_FD int client = accepted;
    AUTO_FD int server = dial_address(&from->target, from->service == SERVE_PUBLISH ? gate : NULL);

    /* The connection is already accepted, so a reset is the nearest thing to a refusal. */
    if (server < 0)
        setsockopt(client, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
    else
        relay(&(struct flow){.from = client, .to = server},
              &(struct flow){.from = server, .to = client});
}

static void *serve(void *context)
{
    AUTO_FREE struct accepted *connection = context;

    if (connection->from.service == SERVE_HTTP) {
        http_route_serve(&connection->proxy->gate, connection->fd);
        relay_hang_up(&connection->fd);
    } else {
        forward(&connection->proxy->gate, &connection->from, connection->fd);
    }
    atomic_fetch_sub(&connection->proxy->connections, 1);
    return NULL;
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

    *connection = (struct accepted){.proxy = proxy, .from = *listener, .fd = fd};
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
    AUTO_FREE char *rule = xstrndup(frame->body.data, frame->body.len);
    struct error err;

    if (allow(proxy, rule, &err))
        gate_tell(&proxy->gate, PROXY_DONE, "");
    else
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
