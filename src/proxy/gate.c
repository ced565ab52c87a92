#include "proxy/gate.h"

#include "base/alloc.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

/* Reads the first of these variables that is set. */
static bool read_upstream(const char *const names[4], struct upstream *upstream, struct error *err)
{
    for (size_t i = 0; i < 4; i++) {
        const char *url = getenv(names[i]);

        if (!url || !*url)
            continue;
        if (!upstream_parse(url, upstream, err))
            return fail(err, "%s: %s", names[i], err->text);
        break;
    }
    return true;
}

bool gate_read_upstreams(struct gate *gate, struct error *err)
{
    const char *const https_first[] = {"https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"};
    const char *const http_first[] = {"http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY"};
    const char *no_proxy = getenv(getenv("no_proxy") ? "no_proxy" : "NO_PROXY");

    gate->no_proxy = xstrdup(no_proxy ? no_proxy : "");
    if (!read_upstream(https_first, &gate->for_tunnels, err))
        return false;
    return read_upstream(http_first, &gate->for_requests, err);
}

void gate_add_rule(struct gate *gate, const char *rule)
{
    pthread_mutex_lock(&gate->lock);
    strings_add(&gate->rules, rule);
    pthread_mutex_unlock(&gate->lock);
}

bool gate_allows(struct gate *gate, const struct endpoint *endpoint)
{
    pthread_mutex_lock(&gate->lock);
    bool allowed = endpoint_is_allowed(&gate->rules, endpoint);

    pthread_mutex_unlock(&gate->lock);
    return allowed;
}

void gate_tell(struct gate *gate, enum proxy_type type, const char *text)
{
    struct channel out;

    pthread_mutex_lock(&gate->lock);
    channel_init(&out, gate->supervisor);
    channel_send(&out, type, (struct span){text, strlen(text)}, NULL);
    if (!channel_flush(&out, NEVER))
        _exit(EXIT_OWN_FAILURE);
    pthread_mutex_unlock(&gate->lock);
}

int gate_socket(struct gate *inside, int family)
{
    int fds[FD_PASS_MAX];
    char byte = (char)family;
    size_t count = 0;

    if (!inside)
        return socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    pthread_mutex_lock(&inside->lock);
    if (fd_send(inside->socket_service, (struct span){&byte, 1}, NULL, 0) == 1 &&
        fd_receive(inside->socket_service, &byte, 1, fds, &count) >= 0)
        errno = EAFNOSUPPORT;
    pthread_mutex_unlock(&inside->lock);
    if (count != 1)
        return -1;
    /* The socket only uses loopback, where congestion control that paces packets adds delay. */
    setsockopt(fds[0], IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof("reno"));
    return fds[0];
}
