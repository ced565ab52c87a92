/* Puts a seccomp filter in force. Where seccomp is not available, installing does nothing. */
#pragma once

#include "confine/filter.h"

bool seccomp_is_available(void);
/* On failure errno says why. */
bool seccomp_install(const struct filter_rule *rules, unsigned permit);
bool seccomp_install_allowlist(const struct filter_pass *passes, size_t count);
/* Installs the program of filter_build_watching, and returns its listener or -1. */
int seccomp_install_watching(const struct filter_rule *rules, unsigned permit);
