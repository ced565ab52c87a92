/* bwrap's arguments for a view. */
#pragma once

#include "policy/view.h"

/* What the arguments expect to find in the temporary directory. */
struct props {
    bool empty_file, empty_dir;
    struct strings overlays; /* their paths inside, by number */
    struct strings lowers;   /* and on the host */
};

/* All but the program's name and the command. `temp` is the path of the temporary directory. */
void arguments_build(const struct view *view, const struct policy *policy, const char *temp,
                     struct strings *arguments, struct props *props);
void props_free(struct props *props);
