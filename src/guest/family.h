/* The init's jobs: their processes, and what became of them. */
#ifndef GUEST_FAMILY_H
#define GUEST_FAMILY_H

#include "wire/guest.h"

struct member;

struct family {
    const struct setup *setup;
    int proc, oom_score;
    struct member *jobs;
    bool has_started; /* any job */
};

bool family_init(struct family *family, const struct setup *setup, struct error *err);
void family_start(struct family *family, uint64_t id, const struct launch *launch,
                  struct frame *stdio, struct channel *channel);
void family_signal(struct family *family, uint64_t id, int signal);
/* Reaps a bounded number, so that a fork bomb cannot keep orders waiting. True if more may wait. */
bool family_reap(struct family *family);
/* Tells what has changed, unless the supervisor is behind; then a later report says it all. */
void family_report(struct family *family, struct channel *channel);
/* Whether this sandbox was for one job, and all of that is reported. */
bool family_is_finished(const struct family *family);

#endif
