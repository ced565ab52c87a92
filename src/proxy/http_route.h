/* One connection to the HTTP proxy: one request, checked, then passed on or refused. */
#pragma once

#include "proxy/gate.h"

/* Leaves the client's socket open. */
void http_route_serve(struct gate *gate, int client);
void http_route_refuse(int client, const char *status, const char *why);
