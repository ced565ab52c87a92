/*
 * The command's variables, built up from nothing. Each layer overrides the one before: a default
 * PATH, what is inherited, what sbxrun provides, the sandbox's --env, and the command's --env.
 */
#pragma once

#include "policy/policy.h"

/* What a sandbox adds to the variables of each command. Each list holds NAME=VALUE, and of
 * two with one name the later counts. */
struct environment {
    struct strings inherited; /* its starter's variables, under --inherit-env */
    struct strings provided;  /* what describes the sandbox */
    struct strings named;     /* what its starter's --env gave */
};

struct environment_facts {
    const char *home, *scratch;
    bool cache_is_writable, npm_is_writable, is_root, has_overlay;
    uint16_t proxy_port; /* or 0 */
};

/* apt's configuration for a root without capabilities, and its name in the private /var/tmp. */
#define APT_CONFIG_NAME ".sbxrun-apt.conf"
#define APT_CONFIG_TEXT "APT::Sandbox::User \"root\";\n"

/* pnpm's directory, in a home. */
#define PNPM_HOME ".local/share/pnpm"

/* The variables that name CA bundles. It ends with NULL. */
extern const char *const environment_ca_names[];

/* Refuses an --env list with too many patterns. */
bool environment_check(const struct strings *asked, struct error *err);
/* `variables` is the caller's environ, in both. */
void environment_init(struct environment *sandbox, const struct policy *policy,
                      const struct environment_facts *facts, char *const *variables);
/* `own` is the --env list of this call alone, and `policy` has it merged with the sandbox's. */
void environment_build(const struct environment *sandbox, const struct policy *policy,
                       const struct strings *own, char *const *variables, struct strings *out);
void environment_free(struct environment *sandbox);
