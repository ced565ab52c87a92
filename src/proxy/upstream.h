/* The caller's own proxy, through which allowed requests go on. */
#pragma once

#include "policy/endpoint.h"

struct upstream {
    bool exists;
    struct endpoint endpoint;
    char credentials[1024]; /* for Basic authentication, or empty */
};

/* Reads https_proxy or http_proxy. The error does not repeat the value: it may hold a password. */
bool upstream_parse(const char *url, struct upstream *upstream, struct error *err);
/* Whether a value of no_proxy, which may be NULL, names this endpoint. */
bool upstream_is_bypassed(const char *no_proxy, const struct endpoint *endpoint);
