/*
 * What a command needs and nobody asked for: the system's software, the toolchains, CA bundles and
 * its working directory. These rules only show what the view or a private directory would leave
 * out, so they uncover nothing that is hidden. A path that cannot be had is no error.
 */
#pragma once

#include "policy/rules.h"

void software_add(struct rules *rules);
/* Whether a real path lies among the system's software, or holds some of it. */
bool software_has(const char *path);
bool software_lies_in(const char *path);
