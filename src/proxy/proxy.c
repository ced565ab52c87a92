#include "proxy/proxy.h"

#include "base/alloc.h"
#include "proxy/address.h"
#include "proxy/confine.h"
#include "proxy/dial.h"
#include "proxy/http_route.h"
#include "proxy/listeners.h"
#include "proxy/passage.h"
#include "proxy/places.h"
#include "proxy/relay.h"
#include "proxy/resolver.h"

#include <sys/prctl.h>
#include <unistd.h>

#define STACK_BYTES (512 * KIB)
#define REST_MS 20

struct proxy {
    struct gate gate;
    struct listeners listeners;
    struct resolver resolver;
    struct places places;
};

struct accepted {
    struct proxy *proxy;
    struct listener from;
    struct place place;
};

/* Waits for the router. If it has failed, the HTTP proxy works alone, and `why_not` says why. */
static void take_direct_route(struct proxy *proxy, struct error *why_not)
{
    struct fd_list fds = {0};
    ssize_t len = fd_receive(proxy->listeners.router, why_not->text, sizeof(why_not->text) - 1,
                             fds.items, &fds.count);

    why_not->text[MAX(len, 0)] = '\0';
    proxy->resolver.fd = fd_list_take(&fds, 0);
    if (proxy->resolver.fd < 0)
        fd_close(&proxy->listeners.router);
    if (len <= 0)
        error_set(why_not, "the router ended before it was ready");
}

/* After a success, `err` is empty or says why there is no direct route. */
static bool open_all(struct proxy *proxy, const struct proxy_task *task, struct error *err)
{
    const struct policy *policy = task->policy;
    struct error no_route = {""};

    if (task->port && !gate_read_upstreams(&proxy->gate, err))
        return false;
    /* A low port of the host takes a capability. One inside does not: our user owns that network.
     */
    for (size_t i = 0; i < policy->publish.count; i++)
        if (!listeners_publish(&proxy->listeners, policy->publish.items[i], err))
            return false;
    if (!confine_proxy(err))
        return fail(err, "cannot confine the proxy: %s", err->text);
    if (task->port)
        take_direct_route(proxy, &no_route);
    for (size_t i = 0; i < policy->allow_host.count; i++)
        if (!listeners_allow(&proxy->listeners, policy->allow_host.items[i], err))
            return fail(err, "--allow-host %s", err->text);
    if (task->port && !listeners_add_http(&proxy->listeners, task->port, err))
        return false;
    if (!policy->allow_grants)
        fd_close(&proxy->listeners.router);
    *err = no_route;
    return true;
}

/* False if the client is to get a reset, which is also the nearest thing to a refusal. */
static bool carry_inwards(struct gate *gate, const struct endpoint *to, int client)
{
    AUTO_FD int server = dial_address(to, gate);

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
    else if (connection->from.service == SERVE_PUBLISH)
        clean = carry_inwards(&proxy->gate, &connection->from.target, client);
    else
        clean = passage_carry(&proxy->gate, &connection->from.target, client);
    relay_reset_on_close(client, !clean);
    if (clean)
        relay_hang_up(client);
    places_leave(&proxy->places, &connection->place);
    return NULL;
}

static void turn_away(struct gate *gate, const struct listener *from, int client)
{
    char name[ENDPOINT_TEXT_SIZE];

    gate_tell(gate, PROXY_TOO_MANY_CONNECTIONS, endpoint_format(&from->target, name));
    if (from->service == SERVE_HTTP) {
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
    union address dialled = {0};
    pthread_t thread;

    if (fd < 0) {
        /* When descriptors run out the listener stays ready, so pause rather than spin. */
        poll(NULL, 0, fd_should_retry() ? 0 : REST_MS);
        return;
    }
    struct accepted *connection = xcalloc(1, sizeof(*connection));

    *connection = (struct accepted){.proxy = proxy, .from = *listener, .place.client = fd};
    if (listener->service == SERVE_DIRECT &&
        getsockname(fd, &dialled.any, &(socklen_t){sizeof(dialled)}) == 0)
        resolver_translate(&proxy->resolver, &dialled, &connection->from.target);
    if (places_enter(&proxy->places, &connection->place)) {
        if (pthread_create(&thread, attributes, serve, connection) == 0)
            return;
        places_leave(&proxy->places, &connection->place);
    }
    turn_away(&proxy->gate, &connection->from, fd);
    free(connection);
}

static void grant(struct proxy *proxy, const struct frame *frame)
{
    AUTO_FREE char *rule = xstrndup(frame->body.data, frame->body.len);
    struct error err;

    if (listeners_allow(&proxy->listeners, rule, &err))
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
        for (size_t i = 0; i < proxy->listeners.count; i++)
            loop_watch(&loop, proxy->listeners.items[i].fd, POLLIN);
        loop_watch(&loop, proxy->resolver.fd, POLLIN);
        loop_wait(&loop);
        if (loop_ready(&loop, proxy->resolver.fd, POLLIN))
            resolver_answer(&proxy->resolver, &proxy->gate);
        for (size_t i = 0; i < proxy->listeners.count; i++)
            if (loop_ready(&loop, proxy->listeners.items[i].fd, POLLIN))
                accept_one(proxy, &proxy->listeners.items[i], &attributes);
        channel_step(&orders, &loop);
        while (channel_next(&orders, &frame))
            grant(proxy, &frame);
    }
}

int proxy_main(void *context)
{
    const struct proxy_task *task = context;
    struct proxy proxy = {.gate = {.lock = PTHREAD_MUTEX_INITIALIZER,
                                   .supervisor = task->supervisor,
                                   .socket_service = task->socket_service},
                          .listeners = {.gate = &proxy.gate, .router = task->router},
                          .resolver.fd = -1};
    struct error err;

    undo_forget_all();
    places_init(&proxy.places);
    prctl(PR_SET_NAME, "sbxrun-proxy");
    if (setsid() < 0 ||
        !fd_detach((const int[]){task->supervisor, task->socket_service, task->router}, 3))
        return EXIT_OWN_FAILURE;
    fd_raise_limit();

    bool is_open = open_all(&proxy, task, &err);

    gate_tell(&proxy.gate, is_open ? PROXY_DONE : PROXY_FAILED, err.text);
    if (is_open)
        run(&proxy);
    /* Threads may still be using this frame. */
    _exit(0);
}
