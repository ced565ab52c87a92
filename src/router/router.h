/*
 * The router gives the sandbox its direct route: a link to a second, private network in which the
 * proxy listens. Neither has a way to the host's. It needs capabilities over both, which the proxy
 * must not have, and it reads nothing that comes from the command. It exits when the proxy needs no
 * more routes.
 */
#pragma once

struct router_task {
    int init, proxy; /* the sockets of proto/router.h */
};

/* Takes a struct router_task, and returns an exit status. */
int router_main(void *context);
