#include "proxy/address.h"

#include <arpa/inet.h>
#include <ifaddrs.h>

struct network {
    const char *start;
    unsigned bits;
};

/* From IANA's registries of special-purpose addresses, with multicast and Azure's host address. */
static const struct network special_v4[] = {
    {"0.0.0.0", 8},        {"10.0.0.0", 8},     {"100.64.0.0", 10},  {"127.0.0.0", 8},
    {"168.63.129.16", 32}, {"169.254.0.0", 16}, {"172.16.0.0", 12},  {"192.0.0.0", 24},
    {"192.0.2.0", 24},     {"192.88.99.0", 24}, {"192.168.0.0", 16}, {"198.18.0.0", 15},
    {"198.51.100.0", 24},  {"203.0.113.0", 24}, {"224.0.0.0", 3}};
static const struct network special_v6[] = {{"2001::", 23}, {"2001:db8::", 32}, {"3fff::", 20}};
static const struct network unicast_v6 = {"2000::", 3};
/* Mapped, NAT64 and 6to4. The IPv4 address follows the prefix. */
static const struct network wrapping_v4[] = {{"::ffff:0:0", 96}, {"64:ff9b::", 96}, {"2002::", 16}};

static bool within(const unsigned char *bytes, const struct network *network)
{
    unsigned char start[16] = {0};

    inet_pton(strchr(network->start, ':') ? AF_INET6 : AF_INET, network->start, start);
    for (unsigned i = 0; i < network->bits; i++)
        if ((bytes[i / 8] ^ start[i / 8]) & (0x80U >> (i % 8)))
            return false;
    return true;
}

/* The first of the networks that holds the address, or NULL. */
static const struct network *find(const unsigned char *bytes, const struct network *networks,
                                  size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (within(bytes, &networks[i]))
            return &networks[i];
    return NULL;
}

static void *raw_bytes(union address *address)
{
    if (address->any.sa_family == AF_INET)
        return &address->v4.sin_addr;
    return &address->v6.sin6_addr;
}

/* The IPv4 address that it is or stands for, or NULL. */
static const unsigned char *as_v4(const union address *address)
{
    if (address->any.sa_family == AF_INET)
        return (const unsigned char *)&address->v4.sin_addr;
    const unsigned char *v6 = address->v6.sin6_addr.s6_addr;
    const struct network *wrapper = find(v6, wrapping_v4, COUNT(wrapping_v4));

    return wrapper ? v6 + wrapper->bits / 8 : NULL;
}

bool address_is_global(const union address *address)
{
    const unsigned char *v4 = as_v4(address), *v6 = address->v6.sin6_addr.s6_addr;

    if (v4)
        return !find(v4, special_v4, COUNT(special_v4));
    return within(v6, &unicast_v6) && !find(v6, special_v6, COUNT(special_v6));
}

union address address_of(const struct endpoint *endpoint)
{
    union address address = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(endpoint->port)}};

    if (endpoint->family == AF_INET)
        address.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(endpoint->port)};
    inet_pton(endpoint->family, endpoint->name, raw_bytes(&address));
    return address;
}

bool address_to_endpoint(const struct sockaddr *address, uint16_t port, struct endpoint *endpoint)
{
    char text[INET6_ADDRSTRLEN];
    union address copy = {.any = *address};
    struct error unused;

    if (address->sa_family != AF_INET && address->sa_family != AF_INET6)
        return false;
    memcpy(&copy, address, address_len(&copy));
    inet_ntop(address->sa_family, raw_bytes(&copy), text, sizeof(text));
    if (!endpoint_parse_rule(text, endpoint, &unused))
        return false;
    endpoint->port = port;
    return true;
}

bool address_in_network(const struct endpoint *endpoint, const struct endpoint *network,
                        unsigned bits)
{
    union address address = address_of(endpoint);

    bits = MIN(bits, network->family == AF_INET ? 32 : 128);
    return within(raw_bytes(&address), &(struct network){.start = network->name, .bits = bits});
}

socklen_t address_len(const union address *address)
{
    return address->any.sa_family == AF_INET ? sizeof(address->v4) : sizeof(address->v6);
}

bool address_is_own(const struct endpoint *endpoint)
{
    const union address address = address_of(endpoint);
    const unsigned char *v4 = as_v4(&address);
    struct ifaddrs *all = NULL;
    bool own = getifaddrs(&all) < 0;

    for (const struct ifaddrs *each = all; each && !own; each = each->ifa_next) {
        struct endpoint ours;

        if (each->ifa_addr && address_to_endpoint(each->ifa_addr, 0, &ours)) {
            const union address theirs = address_of(&ours);

            own = strcmp(ours.name, endpoint->name) == 0 ||
                  (v4 && ours.family == AF_INET && memcmp(v4, &theirs.v4.sin_addr, 4) == 0);
        }
    }
    if (all)
        freeifaddrs(all);
    return own;
}
