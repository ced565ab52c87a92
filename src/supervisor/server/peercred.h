/* Who is at the other end of a control socket. */
#pragma once

#include "base/base.h"

/* The peer's pid if it is this user, and has a pid here; else 0. */
int peercred_pid(int socket);
/* Whether the peer is this user, in this pid namespace. No sandboxed process is. */
bool peercred_is_trusted(int socket);
/* Whether a link in /proc/PID, such as "ns/pid", leads where ours does. If not, errno is EPERM or
 * says why it cannot be followed. */
bool peer_shares(int pid, const char *link);
