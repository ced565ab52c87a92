/* What one of the watcher's threads knows of its job, and what it has found in one call. */
#pragma once

#include "policy/advice.h"
#include "proto/watcher.h"
#include "watcher/watcher.h"

#include <linux/seccomp.h>

#define LOOKUPS_AT_ONCE 16

struct inquiry {
    const struct watcher_task *task;
    int listener;
    int root;                /* the sandbox's */
    struct advisor advisor;  /* filled in when it is first needed */
    bool has_missed_private; /* the job has missed a path that it could make for itself */
    char *sought; /* the deepest directory on the way to the job's latest misses, or NULL */
    char *passed; /* one that it tried to make on its way there, or NULL */
    int lookups[LOOKUPS_AT_ONCE]; /* sockets on which a name server's question will come, or -1 */
    size_t next_lookup;

    struct seccomp_notif call;
    bool is_answered; /* the call is to succeed without being made */
    struct watcher_message *found;
    size_t found_count;
};

/* Adds a finding, for the caller to fill in. It lasts until the next one. */
struct watcher_message *inquiry_add(struct inquiry *inquiry, enum watcher_type type);
struct block *inquiry_add_block(struct inquiry *inquiry, enum block_action action,
                                const char *target, const char *reason);
void inquiry_forget(struct inquiry *inquiry);
/* Copies from the memory of the process that made the call. */
bool inquiry_read(const struct inquiry *inquiry, uint64_t address, void *bytes, size_t len);
void inquiry_free(struct inquiry *inquiry);
