/* Where the proxy listens, for each rule and published port. */
#pragma once

#include "proxy/gate.h"

enum service {
    SERVE_HTTP,    /* inside */
    SERVE_FORWARD, /* inside, to the host's loopback */
    SERVE_DIRECT,  /* across the router's link, to whatever was dialled */
    SERVE_PUBLISH, /* on the host, to the sandbox's loopback */
};

struct listener {
    int fd;
    enum service service;
    struct endpoint at, target;
};

struct listeners {
    struct listener *items;
    size_t count;
    struct gate *gate;
    int router; /* the socket of proto/router.h, or -1 without a direct route */
};

bool listeners_add_http(struct listeners *listeners, uint16_t port, struct error *err);
bool listeners_publish(struct listeners *listeners, const char *pair, struct error *err);
/* Adds a rule to the gate, and opens its ports: all of them, or none. */
bool listeners_allow(struct listeners *listeners, const char *text, struct error *err);
