/*
 * A running sandbox, as its supervisor holds it. A one-shot run is a sandbox with one job.
 *
 *   caller ── supervisor ── bwrap ── init (pid 1) ── job ...
 *                 │  └───── socket ────┘ │
 *                 └── socket ── proxy ── tap
 *
 * The supervisor owns every deadline and verdict, and can end the sandbox without the init's help.
 */
#pragma once

#include "base/alloc.h"
#include "supervisor/launch/bwrap.h"
#include "supervisor/launch/plan.h"
#include "supervisor/launch/remount.h"
#include "supervisor/limits/watchdog.h"
#include "supervisor/proxy_child.h"

struct sandbox {
    const struct policy *policy;
    struct tempdir temp;
    struct plan plan;
    struct cgroups cgroups;
    struct bwrap bwrap;
    struct channel init;
    struct proxy_child proxy;
    struct watchdog watchdog;
    struct remount remount;
    enum enforcer enforcer;
    unsigned degraded;
    struct job *jobs;
    uint64_t last_id;
    bool lost;              /* it has ended by itself */
    struct strings answers; /* from the proxy, to grants: empty if all went well, else why not */
    struct undo undo;
};

/* See host/start.h for how one comes to be. */

/* Takes over `input`. The job is the caller's, who frees it after sandbox_forget or the end. */
void sandbox_run(struct sandbox *sandbox, struct job *job, struct job_request *request, int input);
void sandbox_forget(struct sandbox *sandbox, const struct job *job);
void sandbox_watch(struct sandbox *sandbox, struct loop *loop);
void sandbox_step(struct sandbox *sandbox, const struct loop *loop);
/* Returns once every process is gone; the files stay. False if one is stuck. */
bool sandbox_kill(struct sandbox *sandbox);
/* Kills it, and removes its files. The error says what could not be removed. */
bool sandbox_end(struct sandbox *sandbox, struct error *err);
