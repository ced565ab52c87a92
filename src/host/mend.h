/*
 * When the host removes or replaces a file, as editors and git do to save one, the kernel drops
 * every mount on it. This puts the sandbox's masks and read-only mounts back on the new file.
 */
#ifndef HOST_MEND_H
#define HOST_MEND_H

#include "host/tempdir.h"
#include "policy/view.h"
#include "sys/loop.h"

/* Until the start, `table` is -1 and the rest is zero. */
struct mender {
    struct mounts at_risk;
    const struct tempdir *temp;
    int proc;  /* the sandbox's, borrowed */
    int table; /* its mountinfo, which becomes ready at each change */
    uint64_t next_at;
};

bool mender_start(struct mender *mender, const struct view *view, const struct tempdir *temp,
                  int proc, struct error *err);
void mender_watch(const struct mender *mender, struct loop *loop);
bool mender_is_due(const struct mender *mender, const struct loop *loop);
/* False if a path has lost its protection for good. */
bool mender_mend(struct mender *mender, struct error *err);
void mender_free(struct mender *mender);

#endif
