/* The supervisor's side of the proxy: starting it, hearing from it, and ending it. */
#pragma once

#include "policy/policy.h"
#include "proto/channel.h"

struct proxy_child {
    int pid; /* 0 if there is no proxy */
    struct channel channel;
};

/* The HTTP proxy's port inside, or 0 if none is needed. Refuses ports that clash. */
bool proxy_child_choose_port(const struct policy *policy, uint16_t *port, struct error *err);
void proxy_child_init(struct proxy_child *network);
/* Starts the proxy if the settings need one, and gives the init's end of its tap, or -1. */
bool proxy_child_start(struct proxy_child *network, const struct policy *policy, uint16_t port,
                       int *socket_service, struct error *err);
/* Allocates nothing. */
void proxy_child_end(struct proxy_child *network);
