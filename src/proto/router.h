/*
 * The router's two sockets. On one, the init sends a byte with its network namespace. On the other,
 * the router sends the proxy a byte with the resolver's socket, or a text that says why there is no
 * direct route. The proxy then sends socket addresses. The router makes each reachable and answers
 * with a byte, and with a listener if the address has a port.
 */
#pragma once

/* Allowed names resolve into 198.18.0.0/16, which is set aside for tests and leads nowhere. */
#define STAND_IN_NETWORK UINT32_C(0xc6120000)
#define STAND_IN_BITS 16
/* The address of the first name. */
#define STAND_IN_FIRST (STAND_IN_NETWORK + 1)
