/*
 * The proxy: a process of its own, outside the sandbox, since it parses hostile bytes and waits on
 * name lookups. It listens on sockets of the sandbox's network, which the init makes for it, and
 * gives each connection a thread. It confines itself first, and exits when its channel to the
 * supervisor closes.
 */
#pragma once

#include "policy/policy.h"

/* `port` is for HTTP inside, or 0. */
_Noreturn void proxy_main(const struct policy *policy, uint16_t port, int supervisor,
                          int socket_service);
