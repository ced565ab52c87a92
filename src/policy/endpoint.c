#include "policy/endpoint.h"

#include "policy/value.h"

#include <arpa/inet.h>
#include <bsd/string.h>
#include <ctype.h>
#include <stdio.h>

#define LONGEST_DOMAIN 253
#define LONGEST_LABEL 63
#define LABEL_BYTES "abcdefghijklmnopqrstuvwxyz0123456789-_"

static bool parse_port(const char *text, uint16_t *port)
{
    struct error unused;
    uint64_t number;

    if (!value_number(text, 1, UINT16_MAX, &number, &unused))
        return false;
    *port = (uint16_t)number;
    return true;
}

static bool set_address(struct endpoint *endpoint, int family, const void *address)
{
    endpoint->family = family;
    return inet_ntop(family, address, endpoint->name, sizeof(endpoint->name)) != NULL;
}

static bool parse_ipv6(const char *text, struct endpoint *endpoint)
{
    struct in6_addr address;

    if (inet_pton(AF_INET6, text, &address) != 1)
        return false;
    if (IN6_IS_ADDR_V4MAPPED(&address))
        return set_address(endpoint, AF_INET, &address.s6_addr[12]);
    return set_address(endpoint, AF_INET6, &address);
}

static bool parse_name(char *text, struct endpoint *endpoint)
{
    size_t len = strlen(text), label = 0;
    struct in_addr address;

    if (len > 0 && text[len - 1] == '.')
        text[--len] = '\0';
    for (size_t i = 0; i < len; i++) {
        text[i] = (char)tolower((unsigned char)text[i]);
        if (text[i] == '.' && label > 0)
            label = 0;
        else if (strchr(LABEL_BYTES, text[i]) && label < LONGEST_LABEL)
            label++;
        else
            return false;
    }
    /* The resolver reads 2130706433 and 0x7f.1 as addresses, so the rules must too. */
    if (inet_aton(text, &address))
        return set_address(endpoint, AF_INET, &address);
    strlcpy(endpoint->name, text, sizeof(endpoint->name));
    return label > 0 && len <= LONGEST_DOMAIN;
}

bool endpoint_parse(struct span text, struct endpoint *endpoint)
{
    char copy[ENDPOINT_TEXT_SIZE];

    *endpoint = (struct endpoint){.family = AF_UNSPEC};
    if (text.len >= sizeof(copy) || memchr(text.data, '\0', text.len))
        return false;
    memcpy(copy, text.data, text.len);
    copy[text.len] = '\0';
    bool bracketed = copy[0] == '[';
    char *end = strchrnul(copy, bracketed ? ']' : ':');

    if (bracketed && !*end)
        return false;
    const char *port = end + bracketed;

    if (*port && (*port != ':' || !parse_port(port + 1, &endpoint->port)))
        return false;
    *end = '\0';
    return bracketed ? parse_ipv6(copy + 1, endpoint) : parse_name(copy, endpoint);
}

bool endpoint_parse_rule(const char *text, struct endpoint *rule, struct error *err)
{
    bool wild = starts_with(text, "*.");
    const char *rest = wild ? text + 2 : text;
    struct endpoint domain;

    *rule = (struct endpoint){0};
    if (parse_ipv6(text, rule))
        return true;
    if (strchr(text, '/'))
        return fail(err, "name the host alone, like example.com:443, with no scheme, path or mask");
    if (!endpoint_parse((struct span){rest, strlen(rest)}, &domain) ||
        (wild && domain.family != AF_UNSPEC))
        return fail(err, "not a host; write it in ASCII, like example.com, *.example.com, "
                         "localhost:8080 or [::1]:8080");
    *rule = domain;
    snprintf(rule->name, sizeof(rule->name), "%s%.*s", wild ? "*." : "", LONGEST_DOMAIN,
             domain.name);
    return true;
}

const char *endpoint_format(const struct endpoint *endpoint, char text[ENDPOINT_TEXT_SIZE])
{
    int len = snprintf(text, ENDPOINT_TEXT_SIZE, endpoint->family == AF_INET6 ? "[%s]" : "%s",
                       endpoint->name);

    if (endpoint->port)
        snprintf(text + len, ENDPOINT_TEXT_SIZE - (size_t)len, ":%u", (unsigned)endpoint->port);
    return text;
}

bool endpoint_is_loopback(const struct endpoint *endpoint)
{
    if (endpoint->family == AF_INET)
        return starts_with(endpoint->name, "127.");
    return strcmp(endpoint->name, endpoint->family == AF_INET6 ? "::1" : "localhost") == 0;
}

void endpoint_rule_ports(const struct endpoint *rule, uint16_t ports[3])
{
    ports[0] = rule->port ? rule->port : 80;
    ports[1] = rule->port ? 0 : 443;
    ports[2] = 0;
}

static bool matches(const struct endpoint *rule, const struct endpoint *endpoint)
{
    uint16_t ports[3];

    endpoint_rule_ports(rule, ports);
    if (endpoint->port != 0 && endpoint->port != ports[0] && endpoint->port != ports[1])
        return false;
    if (rule->name[0] == '*')
        return endpoint->family == AF_UNSPEC && ends_with(endpoint->name, rule->name + 1);
    return strcmp(rule->name, endpoint->name) == 0;
}

bool endpoint_is_allowed(const struct strings *rules, const struct endpoint *endpoint)
{
    struct error unused;
    struct endpoint rule;

    for (size_t i = 0; i < rules->count; i++)
        if (endpoint_parse_rule(rules->items[i], &rule, &unused) && matches(&rule, endpoint))
            return true;
    return false;
}

bool port_pair_parse(const char *text, struct port_pair *pair, struct error *err)
{
    char outside[sizeof("65535")];
    size_t len = strcspn(text, ":");

    snprintf(outside, sizeof(outside), "%.*s", (int)len, text);
    if (len >= sizeof(outside) || !parse_port(outside, &pair->outside) ||
        !parse_port(text[len] ? text + len + 1 : text, &pair->inside))
        return fail(err, "write PORT or HOSTPORT:PORT, each from 1 to 65535");
    return true;
}
