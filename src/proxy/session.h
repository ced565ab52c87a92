/* One connection to the HTTP proxy: one request, checked, then passed on or refused. */
#ifndef PROXY_SESSION_H
#define PROXY_SESSION_H

#include "proxy/gate.h"

/* Leaves the client's socket open. */
void session_serve(struct gate *gate, int client);
void session_refuse(int client, const char *status, const char *why);

#endif
