/* The supervisor's side of the watcher, which starts with the first job that asks for it. */
#pragma once

#include "supervisor/proxy_child.h"
#include "watcher/watcher.h"

struct watcher_child {
    int pid; /* or 0 */
    struct channel channel;
    struct watcher_task task;
};

/* Returns the socket that the job must be given, or -1. The task is filled in but for its socket.
 */
int watcher_child_add(struct watcher_child *watcher, uint64_t job, struct error *err);
/* Notes what it has found in the jobs, and ends them if it has died. With `catch_up`, it reads all
 * that is waiting. */
void watcher_child_step(struct watcher_child *watcher, const struct loop *loop, bool catch_up,
                        struct proxy_child *proxy, struct job *jobs);
/* Allocates nothing. */
void watcher_child_end(struct watcher_child *watcher);
