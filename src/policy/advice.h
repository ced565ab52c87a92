/* Which option would open a path that the view refuses, and why one might not want to. */
#pragma once

#include "output/blocked.h"
#include "policy/view.h"

struct advisor {
    const struct view *view;
    const struct policy *policy;
    struct strings homes; /* the caller's */
    struct strings policy_files;
    struct strings start_up, search_path, repositories; /* what the host runs or obeys */
};

/* What a command would need of the host. */
struct need {
    enum mount_kind kind; /* MOUNT_READ or MOUNT_WRITE */
    const char *spelled;  /* as an option must name it, for its symlinks to be there too */
    const char *real;
    mode_t mode;
    const char *entry; /* the name to be made or removed, if this is its directory; or NULL */
    bool entry_exists;
    bool has_git; /* it is the top of a repository */
};

/* All its paths are real. Only `host->resolve` is used. */
void advisor_init(struct advisor *advisor, const struct view *view, const struct policy *policy,
                  const struct caller *caller, const struct host *host);
void advisor_free(struct advisor *advisor);

/* The closest rule that hides a real path, or NULL. */
const struct mount *advice_find_hiding(const struct view *view, const char *path);
/* Fills in `allow` and `caution`, or makes the entry routine. */
void advice_for_path(const struct advisor *advisor, const struct need *need, struct block *block);
