/* Hosts and ports: their one spelling, and the rules of --allow-host and --publish. */
#ifndef POLICY_HOSTS_H
#define POLICY_HOSTS_H

#include "sys/base.h"
#include "sys/error.h"
#include "sys/strings.h"

#define HOST_NAME_SIZE 256
#define HOST_TEXT_SIZE (HOST_NAME_SIZE + sizeof("[]:65535"))

struct host {
    /* Lower case with no final dot. An address is as inet_ntop gives it, IPv4 if it can be. */
    char name[HOST_NAME_SIZE];
    int family;    /* of an address, else AF_UNSPEC */
    uint16_t port; /* 0 if none was given */
};

struct port_pair {
    uint16_t outside, inside;
};

/* HOST, HOST:PORT or [IPV6]:PORT, as a request names it. */
bool host_parse(struct span text, struct host *host);
/* The same, or with "*." before a name, or a bare IPv6 address. */
bool host_parse_rule(const char *text, struct host *rule, struct error *err);
const char *host_format(const struct host *host, char text[HOST_TEXT_SIZE]);
bool host_is_loopback(const struct host *host);
/* The ports that a rule allows, ending with 0. */
void host_rule_ports(const struct host *rule, uint16_t ports[3]);
bool host_is_allowed(const struct strings *rules, const struct host *host);

/* [HOSTPORT:]PORT */
bool port_pair_parse(const char *text, struct port_pair *pair, struct error *err);

#endif
