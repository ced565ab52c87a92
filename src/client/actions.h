/*
 * What one call of sbxrun does. The command line picks one action, and that action's row in the
 * table says which options go with it and which function carries it out. A new action needs a name
 * in enum action, an option in policy/options.c and a row in actions.c.
 */
#pragma once

#include "client/answer.h"
#include "client/in_sandbox.h"

enum action_trait {
    READS_POLICY = 1 << 0,   /* the others must work even if the policy file is broken */
    TAKES_COMMAND = 1 << 1,  /* operands may follow the options */
    STARTS_JOB = 1 << 2,     /* and so it needs a command */
    FOREGROUND = 1 << 3,     /* it runs or describes commands that their caller waits for */
    GIVES_RESULT = 1 << 4,   /* it ends with a job's result */
    UNTIMED = 1 << 5,        /* the default --timeout does not apply */
    NAMES_SANDBOX = 1 << 6,  /* its value is a sandbox's name */
    IGNORES_OTHERS = 1 << 7, /* any option or operand may stand beside it */
};

struct action_spec {
    unsigned traits;
    enum control_type asks; /* of the sandbox, with --in */
    /* Without --in, one of these does it. An action with neither needs --in. */
    int (*run)(const struct policy *policy, struct caller *caller);
    text_maker *print;
    /* With --in, this does it, or else `print` if the action reads a policy. */
    int (*run_in)(struct client *client);
    const char *extra_options[2]; /* that go with it, beside those that its traits allow */
};

/* By enum action. */
extern const struct action_spec actions[];

/* Whether the call's action has one of these traits. */
bool action_has(const struct call *call, unsigned traits);
/* `argv` has no program name. Returns the exit status. */
int actions_main(char *const *argv);
