/* Network endpoints: their one spelling, and the rules of --allow-host and --publish. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

#define ENDPOINT_NAME_SIZE 256
#define ENDPOINT_TEXT_SIZE (ENDPOINT_NAME_SIZE + sizeof("[]:65535"))

struct endpoint {
    /* Lower case with no final dot. An address is as inet_ntop gives it, IPv4 if it can be. */
    char name[ENDPOINT_NAME_SIZE];
    int family;    /* of an address, else AF_UNSPEC */
    uint16_t port; /* 0 if none was given */
};

struct port_pair {
    uint16_t outside, inside;
};

/* HOST, HOST:PORT or [IPV6]:PORT, as a request names it. */
bool endpoint_parse(struct span text, struct endpoint *endpoint);
/* The same, or with "*." before a name, or a bare IPv6 address. */
bool endpoint_parse_rule(const char *text, struct endpoint *rule, struct error *err);
const char *endpoint_format(const struct endpoint *endpoint, char text[ENDPOINT_TEXT_SIZE]);
bool endpoint_is_loopback(const struct endpoint *endpoint);
/* The ports that a rule allows, ending with 0. */
void endpoint_rule_ports(const struct endpoint *rule, uint16_t ports[3]);
/* For an endpoint without a port: whether any of its ports is. */
bool endpoint_is_allowed(const struct strings *rules, const struct endpoint *endpoint);

/* [HOSTPORT:]PORT */
bool port_pair_parse(const char *text, struct port_pair *pair, struct error *err);
