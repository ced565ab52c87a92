/* What the proxy's threads share: the rules, and the sockets to the supervisor and the init. */
#pragma once

#include "proto/channel.h"
#include "proto/proxy.h"
#include "proxy/upstream.h"

#include <pthread.h>

struct gate {
    pthread_mutex_t lock;
    struct strings rules;
    int supervisor, socket_service;
    /* These do not change once there are threads. */
    struct upstream for_tunnels, for_requests;
    const char *no_proxy;
};

/* Reads the caller's own proxies from the environment, and keeps no pointer into it. */
bool gate_read_upstreams(struct gate *gate, struct error *err);
void gate_add_rule(struct gate *gate, const char *rule);
bool gate_allows(struct gate *gate, const struct endpoint *endpoint);
/* Sends a message to the supervisor, and waits until it is sent. */
void gate_tell(struct gate *gate, enum proxy_type type, const char *text);
/* A non-blocking TCP socket, or -1. It is in the sandbox's network, or the host's for NULL. */
int gate_socket(struct gate *inside, int family);
