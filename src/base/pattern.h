/* Glob patterns over the file system, for finding what to hide. */
#pragma once

#include "base/strings.h"

/*
 * Adds every path that an absolute pattern may stand for, some of which may not exist. A name such
 * as "[draft]" counts both as a pattern and as itself, and "**" is any number of directories. A
 * directory of the user's own that cannot be listed is added whole, since its owner can open it up
 * again. On failure errno says why.
 */
bool pattern_expand(const char *pattern, struct strings *paths);
