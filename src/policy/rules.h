/* Gathers the path rules of a policy: what it asks for and the defaults, as real paths. */
#pragma once

#include "base/resolve.h"
#include "policy/caller.h"
#include "policy/mounts.h"
#include "policy/policy.h"

/* What the host adds to a policy. */
struct surroundings {
    const char *temp;        /* the source of the private /var/tmp */
    struct strings unwanted; /* more to hide by default: other runs' files, and host sockets */
};

struct rules {
    const struct policy *policy;
    const struct caller *caller;
    struct mounts mounts;  /* not settled */
    struct mounts aliases; /* hidden paths as they were spelled, where that is through a symlink */
    struct strings writable; /* real paths on the host */
    struct strings sockets;  /* those of them that are sockets */
    char *scratch;           /* real, or NULL if there is none */
    bool scratch_is_missing;
};

/* Call rules_free either way. */
bool rules_gather(struct rules *rules, const struct policy *policy, const struct caller *caller,
                  const struct surroundings *surroundings, struct error *err);
/* Only the writable paths. */
bool rules_find_writable(const struct policy *policy, const struct caller *caller,
                         struct strings *writable, struct error *err);
/* Resolves an option's path, unless it follows a symlink that a command may have planted. */
bool rules_resolve(const struct rules *rules, const char *option, const char *path,
                   struct resolved *found, struct error *err);
void rules_free(struct rules *rules);
