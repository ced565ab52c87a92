/* The few rtnetlink requests that make a link and its routes. After a failure errno says why. */
#pragma once

#include "base/base.h"

/* A network namespace, and its end of the link. */
struct side {
    int netlink; /* a socket that was made in it */
    int link;    /* the interface's index */
};

/* An IPv4 or IPv6 address, or a network of them. */
struct prefix {
    unsigned char family, bits;
    unsigned char bytes[16];
};

int netlink_open(void);
/* Makes a veth pair from `near` to `far`, whose namespace is the descriptor `far_namespace`. */
bool netlink_make_link(const struct side *near, const struct side *far, int far_namespace);
bool netlink_set_up(const struct side *side);
/* Whether the link carries packets yet. */
bool netlink_is_running(const struct side *side, bool *running);
/* What is there already is no failure, in these three. */
bool netlink_add_address(const struct side *side, const struct prefix *address);
bool netlink_route_over_link(const struct side *side, const struct prefix *to);
/* Makes the namespace take these addresses for its own. */
bool netlink_route_locally(const struct side *side, const struct prefix *to);
