/* Reads git's own formats, as far as it takes to find what git on the host would run or obey. */
#pragma once

#include "base/strings.h"

/* No more are listed. */
#define GIT_MOST_SUBMODULES 4096

/* Adds each value of a key in a configuration file, under any subsection. Names are lower case. */
void git_config_values(const char *text, const char *section, const char *key,
                       struct strings *values);
/* Adds the path of each submodule in an index, whose object names have `hash_size` bytes. */
void git_index_submodules(struct span index, size_t hash_size, struct strings *paths);
