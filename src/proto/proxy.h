/* The messages between the supervisor and the proxy. Each body is one text, perhaps empty. */
#pragma once

enum proxy_type {
    PROXY_GRANT,  /* to the proxy: one more rule */
    PROXY_DONE,   /* the start, or a grant, worked */
    PROXY_FAILED, /* it did not, and why */
    PROXY_DENIED, /* a request for this host:port was refused */
};

/*
 * The socket service is a second socket, between the proxy and the init. The proxy sends one byte,
 * an address family, and the init answers with one byte and a new TCP socket of its network.
 */
