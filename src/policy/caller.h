/* Who called sbxrun, and from where: the facts that a policy is resolved against. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct caller {
    char *cwd; /* real, or NULL if it is gone */
    mode_t umask;
    /* The rest is filled by caller_identify. */
    char *home;         /* $HOME, else account_home, else "/" */
    char *account_home; /* in the password database, or NULL */
};

/* Also makes the umask private, for the files that sbxrun keeps for itself. */
void caller_init(struct caller *caller);
/* Apart from caller_init, since a lookup may be slow and not every action needs it. */
void caller_identify(struct caller *caller);
/* These return a string to free. The first replaces a leading "~". */
char *caller_expand(const struct caller *caller, const char *path);
char *caller_temp_base(const struct caller *caller);
char *caller_state_dir(const struct caller *caller);
void caller_free(struct caller *caller);
