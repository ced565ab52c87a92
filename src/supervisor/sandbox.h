/*
 * A sandbox, as its supervisor holds it. Its life is three calls: sandbox_start, sandbox_run and
 * sandbox_end. A one-shot run is a sandbox with one job, and a named one takes jobs as they come.
 *
 * The supervisor owns every deadline and verdict, and can end the sandbox without the init's help.
 */
#pragma once

#include "supervisor/job.h"
#include "supervisor/launch/plan.h"

struct sandbox;

/* Whoever the sandbox works for: a one-shot run's console, or a named sandbox's server. */
struct sandbox_owner {
    void *context;
    /* In each round of the loop, as in base/loop.h. Neither may block. */
    void (*watch)(void *context, struct loop *loop);
    void (*step)(void *context, const struct loop *loop);
};

/* What this machine could give the sandbox. */
struct enforcement {
    enum enforcer memory;
    bool samples_procs;
    unsigned degraded;
    struct error no_cgroup;  /* why the watchdog enforces the memory cap, if it does */
    bool bwrap_mounts;       /* the mounter cannot work here */
    struct error no_mounter; /* and why */
    struct error no_route;   /* why --allow-host has no direct route, or empty */
};

/*
 * Returns once the sandbox is confined and takes jobs; or NULL, with nothing left behind. It gives
 * up when `interrupt`, which may be -1, becomes readable.
 */
struct sandbox *sandbox_start(const struct policy *policy, const struct caller *caller,
                              int interrupt, struct error *err);
/* The supervisor's loop. It ends with the one job, or when a named sandbox is stopped. `owner` may
 * be NULL. */
void sandbox_run(struct sandbox *sandbox, const struct sandbox_owner *owner);
/* Kills and frees it, and removes its files. The error says what could not be removed. */
bool sandbox_end(struct sandbox *sandbox, struct error *err);

/* Takes over `input`. The job is the caller's, to free after sandbox_remove_job or the end. */
void sandbox_add_job(struct sandbox *sandbox, struct job *job, struct job_request *request,
                     int input, struct output_sink sink);
void sandbox_remove_job(struct sandbox *sandbox, const struct job *job);
size_t sandbox_running_jobs(const struct sandbox *sandbox);
/* Cancels every job, so that a named sandbox's loop ends. `why` must last. */
void sandbox_stop(struct sandbox *sandbox, const char *why);
/* Why it is stopping, or NULL. */
const char *sandbox_stopping(const struct sandbox *sandbox);

struct proxy_child *sandbox_proxy(struct sandbox *sandbox);
const struct plan *sandbox_plan(const struct sandbox *sandbox);
const struct enforcement *sandbox_enforcement(const struct sandbox *sandbox);
const char *sandbox_temp_path(const struct sandbox *sandbox);
