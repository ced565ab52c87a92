/* The launch plan: a policy resolved against this machine, with all that one start needs. */
#pragma once

#include "policy/environment.h"
#include "policy/view.h"
#include "proto/init.h"
#include "supervisor/launch/tempdir.h"

/* One way to start bwrap. */
struct bwrap_call {
    struct strings command; /* bwrap and its arguments, up to the init's name */
    char *own_path;         /* sbxrun's file, if bwrap's mounts show it read-only; or NULL */
};

struct plan {
    struct view view;
    struct environment environment;
    struct setup setup;              /* what the init is told */
    struct strings overlays, lowers; /* each overlay's path inside, and on the host */
    unsigned degraded;
    uint16_t proxy_port; /* 0 without an HTTP proxy */
};

/* Looks, and makes nothing. Call plan_free either way. */
bool plan_make(struct plan *plan, const struct policy *policy, const struct caller *caller,
               const struct tempdir *temp, struct error *err);
/* Makes the missing scratch and home, and what the plan expects in the temporary directory. */
bool plan_prepare(struct plan *plan, const struct tempdir *temp, struct error *err);
/* Whether the host has removed or replaced a path since the plan looked at it. */
bool plan_is_stale(const struct plan *plan);
void plan_free(struct plan *plan);

/* For the mounter to complete. It needs no plan, so bwrap can work while that is made. */
bool plan_boot(struct bwrap_call *call, const struct policy *policy, const struct caller *caller,
               struct error *err);
/* With every mount, for where the mounter cannot work. */
bool plan_whole(struct bwrap_call *call, const struct plan *plan, const struct policy *policy,
                const struct caller *caller, const struct tempdir *temp, struct error *err);
void bwrap_call_free(struct bwrap_call *call);
