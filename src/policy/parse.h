/* Reads the text of a policy file: lines of "key = value", where the keys are long options. */
#pragma once

#include "policy/policy.h"

#define POLICY_VERSION "1"

struct policy_file {
    const char *name; /* for errors */
    const char *base; /* the directory of relative paths */
    /* Applies the file that an `include` names. NULL if there can be none. */
    bool (*include)(struct policy *policy, const struct policy_file *from, const char *path,
                    struct error *err);
    const void *context;
};

bool policy_parse_file(struct policy *policy, struct span bytes, const struct policy_file *file,
                       struct error *err);
/* The same for a text that includes nothing. */
bool policy_parse(struct policy *policy, struct span bytes, const char *name, const char *base,
                  struct error *err);
