/* What a named sandbox does with each message from a client. */
#pragma once

#include "supervisor/server/session.h"

/* What requests act on. */
struct named_sandbox {
    struct policy *policy; /* which a grant changes */
    struct sandbox *sandbox;
    struct job_table table;
    uint64_t started_at;
    char *pending_grant; /* sent to the proxy, and not yet answered */
};

/* Fails if the welcome is too large to send. With a NULL session it only checks that. */
bool requests_welcome(const struct named_sandbox *named, struct session *session,
                      struct error *err);
void requests_handle(struct named_sandbox *named, struct session *session, struct frame *frame);
/* Completes a grant once the proxy has answered. `asker` is NULL if it has left. */
void requests_finish_grant(struct named_sandbox *named, struct session *asker);
