/* Glob patterns over the file system, for finding what to hide. */
#pragma once

#include "base/strings.h"

/*
 * Adds every path that an absolute pattern may stand for, some of which may not exist. A name such
 * as "[draft]" counts both as a pattern and as itself, and "**" is any number of directories. A
 * directory that cannot be listed is added to `locked`, unless the user has no way into it. On
 * failure errno says why.
 */
bool pattern_expand(const char *pattern, struct strings *paths, struct strings *locked);
