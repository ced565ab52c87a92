/*
 * The actions under --in NAME. in_sandbox_run connects to the sandbox, lays this call's options
 * over the sandbox's policy and prepares one question. The action's handler then asks it.
 */
#pragma once

#include "client/connection.h"
#include "policy/policy.h"

struct client {
    const struct policy *own; /* this call's options alone */
    struct policy merged;     /* those, over the sandbox's policy */
    struct caller *caller;
    struct connection connection;
    struct control_message question;
};

/* `own` has not been through policy_finish. Each function returns the exit status. */
int in_sandbox_run(const struct policy *own, struct caller *caller);
int in_sandbox_ask(struct client *client);
int in_sandbox_send(struct client *client);
int in_sandbox_list(struct client *client);
