/*
 * The watcher, for --explain. A watched job's calls wait for it. It reads each one's path or
 * address, works out from the mount table whether the sandbox is about to refuse what the host
 * would allow, tells the supervisor, and lets the call go on. It only watches: a call that a
 * seccomp rule names gets that rule's error, and if the watcher dies, all such calls fail.
 *
 * Each job has a thread. One that a file system holds up is left behind, and another takes over.
 */
#pragma once

#include "policy/view.h"

struct watcher_task {
    const struct policy *policy;
    const struct caller *caller;
    const struct view *view;
    bool guards_sockets; /* Landlock refuses the host's, wherever they lie */
    uint64_t started_at; /* the date of the sandbox's start */
    int supervisor;
};

/* For process_fork, with a struct watcher_task. */
int watcher_main(void *context);
