#include "proxy/address.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <string.h>

struct range {
    unsigned char start[16];
    unsigned bits;
};

/* From IANA's registries of special-purpose addresses, with multicast and Azure's host address. */
static const struct range special_v4[] = {
    {{0}, 8},
    {{10}, 8},
    {{100, 64}, 10},
    {{127}, 8},
    {{168, 63, 129, 16}, 32},
    {{169, 254}, 16},
    {{172, 16}, 12},
    {{192, 0, 0}, 24},
    {{192, 0, 2}, 24},
    {{192, 88, 99}, 24},
    {{192, 168}, 16},
    {{198, 18}, 15},
    {{198, 51, 100}, 24},
    {{203, 0, 113}, 24},
    {{224}, 3},
};
static const struct range special_v6[] = {
    {{0x20, 0x01}, 23}, {{0x20, 0x01, 0x0d, 0xb8}, 32}, {{0x3f, 0xff}, 20}};
static const struct range unicast_v6 = {{0x20}, 3};
/* Mapped, NAT64 and 6to4. The IPv4 address follows the prefix. */
static const struct range wrapping_v4[] = {
    {{[10] = 0xff, 0xff}, 96}, {{0, 0x64, 0xff, 0x9b}, 96}, {{0x20, 0x02}, 16}};

static bool within(const unsigned char *bytes, const struct range *range)
{
    size_t whole = range->bits / 8;
    unsigned rest = range->bits % 8;

    return memcmp(bytes, range->start, whole) == 0 &&
           (rest == 0 || (bytes[whole] ^ range->start[whole]) >> (8 - rest) == 0);
}

static bool within_any(const unsigned char *bytes, const struct range *ranges, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (within(bytes, &ranges[i]))
            return true;
    return false;
}

/* The IPv4 address that it is or stands for, or NULL. */
static const unsigned char *as_v4(const union address *address)
{
    if (address->any.sa_family == AF_INET)
        return (const unsigned char *)&address->v4.sin_addr;
    for (size_t i = 0; i < COUNT(wrapping_v4); i++)
        if (within(address->v6.sin6_addr.s6_addr, &wrapping_v4[i]))
            return address->v6.sin6_addr.s6_addr + wrapping_v4[i].bits / 8;
    return NULL;
}

bool address_is_global(const union address *address)
{
    const unsigned char *v4 = as_v4(address), *v6 = address->v6.sin6_addr.s6_addr;

    if (v4)
        return !within_any(v4, special_v4, COUNT(special_v4));
    return within(v6, &unicast_v6) && !within_any(v6, special_v6, COUNT(special_v6));
}

union address address_of(const struct endpoint *endpoint)
{
    union address address;

    memset(&address, 0, sizeof(address));
    address.any.sa_family = (sa_family_t)endpoint->family;
    *(endpoint->family == AF_INET ? &address.v4.sin_port : &address.v6.sin6_port) =
        htons(endpoint->port);
    inet_pton(endpoint->family, endpoint->name,
              endpoint->family == AF_INET ? (void *)&address.v4.sin_addr : &address.v6.sin6_addr);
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
    inet_ntop(address->sa_family,
              address->sa_family == AF_INET ? (void *)&copy.v4.sin_addr : &copy.v6.sin6_addr, text,
              sizeof(text));
    bool ok = endpoint_parse_rule(text, endpoint, &unused);

    endpoint->port = port;
    return ok;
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
