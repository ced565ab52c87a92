/*
 * The proxy: a process of its own, outside the sandbox, since it parses hostile bytes and waits on
 * name lookups. It listens on sockets of the sandbox's network, which the init makes for it, and of
 * the router's, and gives each connection a thread. It confines itself first, and exits when its
 * channel to the supervisor closes.
 */
#pragma once

#include "policy/policy.h"

struct proxy_task {
    const struct policy *policy;
    uint16_t port;                  /* for HTTP inside, or 0 */
    int supervisor, socket_service; /* the sockets of proto/proxy.h */
    int router;                     /* that of proto/router.h, or -1 if `port` is 0 */
};

/* Takes a struct proxy_task, and returns an exit status. */
int proxy_main(void *context);
