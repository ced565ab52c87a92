/* Works out whether the view will refuse what the host would allow, by looking at both. */
#pragma once

#include "confine/watched.h"
#include "watcher/inquiry.h"

struct attempt {
    enum want want;
    const char *path; /* absolute, inside */
    bool follows;     /* a symlink that is the last name */
    bool only_asks;   /* as access(2) does */
};

/* Returns whether the path exists inside. */
bool files_examine(struct inquiry *inquiry, const struct attempt *attempt);
