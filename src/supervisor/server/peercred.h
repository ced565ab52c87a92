/* Who is at the other end of a control socket. */
#pragma once

/* The peer's pid if it is this user, in this pid namespace; else 0. No sandboxed process is. */
int peercred_pid(int socket);
