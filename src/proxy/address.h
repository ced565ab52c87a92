/* Socket addresses, and which of them lie on the public internet. */
#pragma once

#include "policy/endpoint.h"

#include <netinet/in.h>

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* The endpoint must be an address, not a name. */
union address address_of(const struct endpoint *endpoint);
/* False if the address is not IPv4 or IPv6. */
bool address_to_endpoint(const struct sockaddr *address, uint16_t port, struct endpoint *endpoint);
socklen_t address_len(const union address *address);
/* An IPv6 address that stands for an IPv4 one is judged as that. */
bool address_is_global(const union address *address);
/* Whether two addresses of one kind agree in their first bits. */
bool address_in_network(const struct endpoint *endpoint, const struct endpoint *network,
                        unsigned bits);
/* Whether one of the host's interfaces has it. True if that cannot be told. */
bool address_is_own(const struct endpoint *endpoint);
