/*
 * Reads and writes on the caller's descriptors that SIGALRM interrupts after 5 ms. Making the
 * descriptors non-blocking would change them for every other process that shares them.
 */
#pragma once

#include "base/base.h"

#include <sys/types.h>

/* Both fail with EINTR, or transfer less, when the time is up. */
ssize_t timed_read(int fd, void *data, size_t len);
ssize_t timed_write(int fd, const void *data, size_t len);
