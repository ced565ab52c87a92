/* The supervisor's side of the proxy: starting it, talking to it, and ending it. */
#pragma once

#include "policy/policy.h"
#include "proto/proxy.h"
#include "supervisor/job.h"

enum grant_state { GRANT_DONE, GRANT_PENDING, GRANT_FAILED };

struct proxy_child {
    int pid; /* 0 if there is no proxy */
    int router_pid;
    struct channel channel;
    struct strings stand_ins; /* their names, by address */
    enum grant_state grant;   /* of the last one */
    struct error grant_error;
};

/* The HTTP proxy's port inside, or 0 if none is needed. Refuses ports that clash. */
bool proxy_child_choose_port(const struct policy *policy, uint16_t *port, struct error *err);
/* Starts the proxy and the router if the policy needs them, and adds the init's sockets to them. */
bool proxy_child_start(struct proxy_child *proxy, const struct policy *policy, uint16_t port,
                       struct fd_list *for_init, struct error *err);
void proxy_child_grant(struct proxy_child *proxy, const char *rule);
/* Notes the proxy's refusals, or its death, in the running jobs. With `catch_up`, it reads all that
 * is waiting. */
void proxy_child_step(struct proxy_child *proxy, const struct loop *loop, bool catch_up,
                      struct job *jobs);
/* Waits for it to die, so call it only once the sandbox's processes have. Allocates nothing. */
void proxy_child_end(struct proxy_child *proxy);
