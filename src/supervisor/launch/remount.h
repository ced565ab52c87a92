/*
 * When the host removes or replaces a file, as editors and git do to save one, the kernel drops
 * every mount on it. This puts the sandbox's masks and read-only mounts back on the new file.
 */
#pragma once

#include "base/loop.h"
#include "policy/view.h"
#include "supervisor/launch/tempdir.h"

/* Until the start, `table` is -1 and the rest is zero. */
struct remount {
    struct mounts at_risk;
    const struct tempdir *temp;
    int proc;  /* the sandbox's, borrowed */
    int table; /* its mountinfo, which becomes ready at each change */
    uint64_t next_at;
};

bool remount_start(struct remount *remount, const struct view *view, const struct tempdir *temp,
                   int proc, struct error *err);
void remount_watch(const struct remount *remount, struct loop *loop);
bool remount_is_due(const struct remount *remount, const struct loop *loop);
/* False if a path has lost its protection for good. */
bool remount_all(struct remount *remount, struct error *err);
void remount_free(struct remount *remount);
