/* Connecting to an endpoint. Each attempt returns a non-blocking socket, or -1. */
#pragma once

#include "proxy/gate.h"

/* To an address or "localhost", with no lookup. With `inside`, in the sandbox's network. */
int dial_address(const struct endpoint *endpoint, struct gate *inside);
/*
 * Looks a name up once, and dials only the addresses that it has checked. If `gate` is NULL the
 * name is trusted. If it led to no address that may be used, `private` is the first; else its port
 * is 0.
 */
int dial_endpoint(const struct endpoint *endpoint, struct gate *gate, struct endpoint *private,
                  struct error *err);
/* The addresses that an address or "localhost" stands for. Returns how many. */
size_t dial_spell_out(const struct endpoint *endpoint, struct endpoint addresses[2]);
