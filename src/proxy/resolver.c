#include "proxy/resolver.h"

#include "proto/router.h"
#include "proxy/dns.h"

#include <bsd/string.h>

#define LARGEST_QUERY 512

/* An allowed address is reached as itself, even in the range of the stand-ins. */
static bool is_named_by_a_rule(struct gate *gate, uint32_t address)
{
    const struct sockaddr_in at = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(address)};
    struct endpoint endpoint;

    return address_to_endpoint((const struct sockaddr *)&at, 0, &endpoint) &&
           gate_allows(gate, &endpoint);
}

/* 0 if there are too many names. */
static uint32_t stand_in_for(struct resolver *resolver, struct gate *gate, const char *name)
{
    struct strings *names = &resolver->names;
    uint32_t place = 0;

    while (place < names->count && strcmp(names->items[place], name) != 0)
        place++;
    for (; place == names->count && place < PROXY_MOST_NAMES; place++) {
        bool is_free = !is_named_by_a_rule(gate, STAND_IN_FIRST + place);

        strings_add(names, is_free ? name : "");
        gate_tell(gate, PROXY_STAND_IN, names->items[place]);
        if (is_free)
            break;
    }
    return place < names->count ? STAND_IN_FIRST + place : 0;
}

static void decide(struct resolver *resolver, struct gate *gate, const struct dns_query *query,
                   struct buf *answer)
{
    /* A lookup asks for IPv6 as well, and a server asks for its client's name: neither is news. */
    bool tells = query->is_host && query->type != DNS_TYPE_AAAA && query->type != DNS_TYPE_PTR;

    if (!query->is_host || !gate_allows(gate, &query->host)) {
        if (tells)
            gate_tell(gate, PROXY_NO_SUCH_NAME, query->host.name);
        dns_answer(query, DNS_NO_SUCH_NAME, 0, answer);
    } else if (query->type != DNS_TYPE_A) {
        dns_answer(query, DNS_FOUND, 0, answer);
    } else {
        uint32_t address = stand_in_for(resolver, gate, query->host.name);

        if (!address)
            gate_tell(gate, PROXY_TOO_MANY_NAMES, query->host.name);
        dns_answer(query, address ? DNS_FOUND : DNS_REFUSED, address, answer);
    }
}

void resolver_answer(struct resolver *resolver, struct gate *gate)
{
    char packet[LARGEST_QUERY];
    union address from;
    socklen_t from_len = sizeof(from);
    struct dns_query query;
    AUTO_BUF struct buf answer = {0};
    ssize_t len = recvfrom(resolver->fd, packet, sizeof(packet), 0, &from.any, &from_len);

    if (len < 0 || !dns_parse((struct span){packet, (size_t)len}, &query))
        return;
    decide(resolver, gate, &query, &answer);
    sendto(resolver->fd, answer.data, answer.len, 0, &from.any, from_len);
}

void resolver_translate(const struct resolver *resolver, const union address *dialled,
                        struct endpoint *meant)
{
    uint16_t port = ntohs(dialled->v4.sin_port);
    uint32_t place = ntohl(dialled->v4.sin_addr.s_addr) - STAND_IN_FIRST;

    *meant = (struct endpoint){.family = AF_UNSPEC, .port = port};
    if (dialled->any.sa_family == AF_INET && place < resolver->names.count &&
        *resolver->names.items[place])
        strlcpy(meant->name, resolver->names.items[place], sizeof(meant->name));
    else
        address_to_endpoint(&dialled->any, port, meant);
}
