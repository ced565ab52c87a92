/* What the proxy's threads share: the rules, and the lines to the supervisor and the init. */
#pragma once

#include "proto/channel.h"
#include "proto/proxy.h"
#include "proxy/upstream.h"

#include <pthread.h>

struct gate {
    pthread_mutex_t lock;
    struct strings rules;
    int supervisor, socket_service;
    /* Constant. */
    struct upstream for_tunnels, for_requests;
    const char *no_proxy;
};

void gate_init(struct gate *gate, int supervisor, int socket_service);
/* From the caller's variables. */
bool gate_read_upstreams(struct gate *gate, struct error *err);
void gate_add_rule(struct gate *gate, const char *rule);
bool gate_allows(struct gate *gate, const struct endpoint *endpoint);
/* Returns once it is sent. */
void gate_tell(struct gate *gate, enum proxy_type type, const char *text);
/* A TCP socket in the sandbox's network, or -1. */
int gate_inside_socket(struct gate *gate, int family);
