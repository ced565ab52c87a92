#include "host/network.h"

#include "policy/hosts.h"
#include "proxy/proxy.h"
#include "sys/process.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

/* Above the range from which the kernel picks ports. */
#define FIRST_PROXY_PORT 61080
#define END_WITHIN_MS 5000

/* Whether a loopback port inside leads to the host's. */
static bool is_forwarded(const struct settings *settings, uint16_t port)
{
    struct error unused;
    struct host rule;
    uint16_t ports[3];

    for (size_t i = 0; i < settings->allow_host.count; i++) {
        host_parse_rule(settings->allow_host.items[i], &rule, &unused);
        host_rule_ports(&rule, ports);
        if (host_is_loopback(&rule) && (ports[0] == port || ports[1] == port))
            return true;
    }
    return false;
}

static bool is_published(const struct settings *settings, uint16_t port)
{
    struct port_pair pair;
    struct error unused;

    for (size_t i = 0; i < settings->publish.count; i++)
        if (port_pair_parse(settings->publish.items[i], &pair, &unused) && pair.inside == port)
            return true;
    return false;
}

bool network_choose_port(const struct settings *settings, uint16_t *port, struct error *err)
{
    struct port_pair pair;

    for (size_t i = 0; i < settings->publish.count; i++) {
        const char *text = settings->publish.items[i];

        if (port_pair_parse(text, &pair, err) && pair.inside < IPPORT_RESERVED)
            return fail(err,
                        "--publish %s: without capabilities, nothing inside can listen on a port "
                        "under 1024; move the server to a higher one",
                        text);
        if (is_forwarded(settings, pair.inside))
            return fail(err,
                        "--publish %s: --allow-host already leads port %u inside to the host; "
                        "choose another",
                        text, (unsigned)pair.inside);
    }
    *port = settings_want_proxy(settings) ? FIRST_PROXY_PORT : 0;
    while (*port && (is_forwarded(settings, *port) || is_published(settings, *port)))
        ++*port;
    return true;
}

void network_init(struct network *network)
{
    network->pid = 0;
    channel_init(&network->channel, -1);
}

bool network_start(struct network *network, const struct settings *settings, uint16_t port,
                   int *tap, struct error *err)
{
    int far = -1, taps[2] = {-1, -1}, pid = -1;

    *tap = -1;
    if (port == 0 && settings->publish.count == 0)
        return true;
    if (channel_pair(&network->channel, &far) &&
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, taps) == 0)
        pid = fork();
    if (pid == 0)
        proxy_main(settings, port, far, taps[0]);
    network->pid = MAX(pid, 0);
    *tap = taps[1];
    fd_close(&far);
    fd_close(&taps[0]);
    return pid > 0 || fail_errno(err, "cannot start the proxy");
}

void network_end(struct network *network)
{
    if (network->pid > 0)
        process_end(network->pid, END_WITHIN_MS);
    network->pid = 0;
    channel_close(&network->channel);
}
