/*
 * The mounter: a process outside the sandbox that makes its mounts, and keeps them in place.
 *
 * bwrap mounts by name, creates a target that has gone, and reads the whole table again for each
 * mount. So it makes only a read-only root, /proc and /dev, and the mounter makes the rest, by
 * descriptor. Where the machine does not allow that, bwrap makes them all and the mounter only
 * watches them. It touches paths that may hang, which is why it is not part of the supervisor.
 */
#pragma once

#include "policy/view.h"

struct mounter_task {
    const struct view *view;
    const char *temp_path;
    bool only_watches; /* bwrap makes every mount */
    int bwrap_pid;
    int supervisor, init; /* the sockets of proto/mounter.h */
};

/* Takes a struct mounter_task, and returns an exit status. */
int mounter_main(void *context);
