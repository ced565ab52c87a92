/*
 * Pid 1 of the sandbox. It confines itself, starts jobs, reaps their processes and reports. It
 * takes orders from its socket alone, and exits when that closes, which ends the sandbox.
 */
#ifndef GUEST_INIT_H
#define GUEST_INIT_H

_Noreturn void init_main(int socket);

#endif
