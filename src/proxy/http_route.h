/* One connection to the HTTP proxy: one request, checked, then passed on or refused. */
#pragma once

#include "proxy/gate.h"

/* Leaves the client's socket open. False if the client is to get a reset. */
bool http_route_serve(struct gate *gate, int client);
void http_route_refuse(int client, const char *status, const char *why);
