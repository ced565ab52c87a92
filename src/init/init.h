/*
 * Pid 1 of the sandbox. It confines itself, starts jobs, reaps their processes and reports. It
 * obeys only the supervisor's socket, and exits when that closes, which ends the sandbox.
 */
#pragma once

_Noreturn void init_main(int socket);
