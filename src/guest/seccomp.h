/* Puts the filter in force, on machines that it was written for. */
#ifndef GUEST_SECCOMP_H
#define GUEST_SECCOMP_H

#include <stdbool.h>

bool seccomp_is_available(void);
/* Does nothing where it is not available. On failure errno says why. */
bool seccomp_confine(unsigned permit, bool shared);

#endif
