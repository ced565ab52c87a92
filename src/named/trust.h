/* Who is at the other end of a control socket. */
#ifndef NAMED_TRUST_H
#define NAMED_TRUST_H

#include <stdbool.h>

/* The peer's pid if it is this user, in this pid namespace; else 0. No sandboxed process is. */
int trust_peer(int socket);

#endif
