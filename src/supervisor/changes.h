/* What a sandbox has changed in its overlays, read from their upper directories. */
#pragma once

#include "output/result.h"

#define CHANGES_LISTED 10000

/* `temp` is the sandbox's temporary directory. The lists are those of struct plan. */
void changes_find(const char *temp, const struct strings *overlays, const struct strings *lowers,
                  struct changes *changes);
