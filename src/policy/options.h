/*
 * The one table of options, which drives the parser, the policy file, the help and completions.
 * The options under its first heading are those that -h shows.
 */
#pragma once

#include "policy/policy.h"

enum option_type {
    OPT_SWITCH,   /* bool */
    OPT_JSON,     /* a switch that sets the format */
    OPT_LIMIT,    /* a duration, where 0 is none */
    OPT_GRACE,    /* a duration that must end */
    OPT_SIZE,     /* uint64_t */
    OPT_MEMORY,   /* a size of 1M or more */
    OPT_BUFFER,   /* a size that sbxrun must hold */
    OPT_COUNT,    /* uint64_t */
    OPT_SIGNAL,   /* int */
    OPT_CAP,      /* struct cap */
    OPT_PTY_SIZE, /* struct pty_size */
    OPT_CHOICE,   /* an enum: the place of a word in `value` */
    OPT_CHOICES,  /* a bit for each such word */
    OPT_TEXT,     /* char * */
    OPT_PATH,     /* char * */
    OPT_PROGRAM,  /* a path if it has a slash */
    OPT_HOME,     /* a path, unless it is "host" or "private" */
    OPT_PATHS,    /* struct strings, as are the next three */
    OPT_VARIABLES,
    OPT_HOSTS,
    OPT_PORTS,
    OPT_ACTION,
    OPTION_TYPES,
};

enum option_scope {
    SCOPE_JOB,     /* each command in a named sandbox may set it */
    SCOPE_SANDBOX, /* fixed when the sandbox starts */
    SCOPE_CALL,    /* not part of the policy, so not a key of a policy file */
};

struct option_spec {
    const char *name;
    char letter;
    enum option_type type;
    enum option_scope scope;
    size_t field;      /* an offset into struct policy, or for an action its enum action */
    const char *value; /* what it takes, as --help shows it, or NULL */
    const char *help;
    const char *heading; /* of the part of --help that starts here, or NULL */
};

/* Ends with an entry that has no name. */
extern const struct option_spec options[];

/* By its whole name. A switch is also found with "no-" added or taken away, and is then negated. */
const struct option_spec *option_find(const char *name, bool *negated);
const struct option_spec *option_by_letter(char letter);
const struct option_spec *option_of_action(enum action action);
bool option_is_switch(const struct option_spec *option);
/* The name that was probably meant, or NULL. */
const char *option_suggest(const char *name, bool keys_only);
