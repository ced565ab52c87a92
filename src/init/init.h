/*
 * Pid 1 of the sandbox. It confines itself, starts jobs, reaps their processes and reports. It
 * takes orders from its socket alone, and exits when that closes, which ends the sandbox.
 */
#pragma once

_Noreturn void init_main(int socket);
