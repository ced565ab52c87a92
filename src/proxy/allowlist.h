/*
 * The system calls that the proxy and the C library's NSS modules may make. None of them changes a
 * file, runs a program, or reaches another process except through a socket.
 */
#pragma once

#include "confine/filter.h"

extern const struct filter_pass proxy_allowlist[];
extern const size_t proxy_allowlist_count;
