/* The messages between the supervisor and the proxy. Each body is one text, perhaps empty. */
#pragma once

#define PROXY_MOST_CONNECTIONS 512
#define PROXY_MOST_NAMES 16384

enum proxy_type {
    PROXY_GRANT,  /* to the proxy: one more rule */
    PROXY_DONE,   /* the start, or a grant, worked; after the start, why there is no direct route */
    PROXY_FAILED, /* it did not, and why */
    PROXY_STAND_IN, /* the next stand-in address has this name, or none if it is empty */
    /* The refusals. */
    PROXY_DENIED,  /* no rule allows this host:port */
    PROXY_PRIVATE, /* this host:port, then a space and the address:port that it led to */
    PROXY_TOO_MANY_CONNECTIONS, /* to this host:port, or to the proxy's own */
    PROXY_NO_SUCH_NAME,         /* no rule allows this name */
    PROXY_TOO_MANY_NAMES,
};

/*
 * The socket service is a second socket, between the proxy and the init. The proxy sends one byte,
 * an address family, and the init answers with one byte and a new TCP socket of its network.
 */
