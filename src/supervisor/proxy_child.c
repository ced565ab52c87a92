#include "supervisor/proxy_child.h"

#include "base/process.h"
#include "policy/endpoint.h"
#include "proxy/proxy.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

/* Above the range from which the kernel picks ports. */
#define FIRST_PROXY_PORT 61080
#define END_WITHIN_MS 5000

/* Whether a loopback port inside leads to the host's. */
static bool is_forwarded(const struct policy *policy, uint16_t port)
{
    struct error unused;
    struct endpoint rule;
    uint16_t ports[3];

    for (size_t i = 0; i < policy->allow_host.count; i++) {
        endpoint_parse_rule(policy->allow_host.items[i], &rule, &unused);
        endpoint_rule_ports(&rule, ports);
        if (endpoint_is_loopback(&rule) && (ports[0] == port || ports[1] == port))
            return true;
    }
    return false;
}

static bool is_published(const struct policy *policy, uint16_t port)
{
    struct port_pair pair;
    struct error unused;

    for (size_t i = 0; i < policy->publish.count; i++)
        if (port_pair_parse(policy->publish.items[i], &pair, &unused) && pair.inside == port)
            return true;
    return false;
}

bool proxy_child_choose_port(const struct policy *policy, uint16_t *port, struct error *err)
{
    struct port_pair pair;

    for (size_t i = 0; i < policy->publish.count; i++) {
        const char *text = policy->publish.items[i];

        if (port_pair_parse(text, &pair, err) && pair.inside < IPPORT_RESERVED)
            return fail(err,
                        "--publish %s: without capabilities, nothing inside can listen on a port "
                        "under 1024; move the server to a higher one",
                        text);
        if (is_forwarded(policy, pair.inside))
            return fail(err,
                        "--publish %s: --allow-host already leads port %u inside to the host; "
                        "choose another",
                        text, (unsigned)pair.inside);
    }
    *port = policy_wants_proxy(policy) ? FIRST_PROXY_PORT : 0;
    while (*port && (is_forwarded(policy, *port) || is_published(policy, *port)))
        ++*port;
    return true;
}

void proxy_child_init(struct proxy_child *network)
{
    network->pid = 0;
    channel_init(&network->channel, -1);
}

bool proxy_child_start(struct proxy_child *network, const struct policy *policy, uint16_t port,
                       int *socket_service, struct error *err)
{
    int far = -1, taps[2] = {-1, -1}, pid = -1;

    *socket_service = -1;
    if (port == 0 && policy->publish.count == 0)
        return true;
    if (channel_pair(&network->channel, &far) &&
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, taps) == 0)
        pid = fork();
    if (pid == 0)
        proxy_main(policy, port, far, taps[0]);
    network->pid = MAX(pid, 0);
    *socket_service = taps[1];
    fd_close(&far);
    fd_close(&taps[0]);
    return pid > 0 || fail_errno(err, "cannot start the proxy");
}

void proxy_child_end(struct proxy_child *network)
{
    if (network->pid > 0)
        process_end(network->pid, END_WITHIN_MS);
    network->pid = 0;
    channel_close(&network->channel);
}
