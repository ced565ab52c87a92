/* The connections and lookups that have nowhere to go. */
#pragma once

#include "proxy/address.h"
#include "watcher/inquiry.h"

/* For connect, or for sendto. */
void network_examine(struct inquiry *inquiry, const union address *to);
/* For a unix socket that has a name and no path. */
void network_examine_abstract(struct inquiry *inquiry, const char *name);
/* Notes the question that waits on one of the inquiry's `lookups`, and leaves it there. */
void network_examine_lookup(struct inquiry *inquiry, int socket);
