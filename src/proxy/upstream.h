/* The caller's own proxy, through which allowed requests go on. */
#ifndef PROXY_UPSTREAM_H
#define PROXY_UPSTREAM_H

#include "policy/hosts.h"

struct upstream {
    bool exists;
    struct host host;
    char credentials[1024]; /* for Basic authentication, or empty */
};

/* Reads https_proxy or http_proxy. The error does not repeat the value: it may hold a password. */
bool upstream_parse(const char *url, struct upstream *upstream, struct error *err);
/* Whether a value of no_proxy, which may be NULL, names this host. */
bool upstream_is_bypassed(const char *no_proxy, const struct host *host);

#endif
