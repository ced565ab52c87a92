/* Who called sbxrun, and from where. client/identity.c finds these facts out. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

#include <sys/types.h>

struct caller {
    uid_t uid;
    gid_t gid;
    mode_t umask;
    char *cwd;              /* real, or NULL if it is gone */
    char *const *variables; /* as environ */
    /* The rest are NULL until caller_identify. */
    char *home;         /* $HOME, else account_home, else "/" */
    char *account_home; /* in the password database, if it has one */
    char *name, *shell; /* the same */
    char *group;        /* looked up only for an account that /etc/passwd lacks */
    bool lacks_var_tmp; /* it cannot write there, as in a container with a read-only root */
    char *machine;      /* its host name */
};

/* The value of one of the caller's variables, or NULL if it is unset or empty. */
const char *caller_getenv(const struct caller *caller, const char *name);
/* Adds the absolute directories of a variable such as PATH. */
void caller_search_path(const struct caller *caller, const char *name, struct strings *dirs);
/* These return a string to free. The first replaces a leading "~". */
char *caller_expand(const struct caller *caller, const char *path);
char *caller_temp_base(const struct caller *caller);
char *caller_state_dir(const struct caller *caller);
void caller_free(struct caller *caller);
