/* A named sandbox's jobs, running and ended, with what is kept of each. */
#pragma once

#include "output/captures.h"
#include "proto/control.h"
#include "supervisor/sandbox.h"
#include "supervisor/server/scrollback.h"

#include <bsd/sys/queue.h>

#define LIVE_JOBS_MOST 512
#define ENDED_JOBS_KEPT 256

LIST_HEAD(sessions, session);

struct job_record {
    struct job job;
    struct job_meta meta;
    struct captures captures; /* both ends of its output, for its result */
    struct scrollback scrollback;
    int input;     /* for --send, or -1 */
    uint64_t sent; /* how much has gone into it */
    bool spawned;
    bool has_result;     /* its captures are complete */
    uint64_t end_serial; /* its place in the order of ending, once no process is left; else 0 */
    struct sessions followers;
    LIST_ENTRY(job_record) link;
};

struct job_table {
    struct sandbox *sandbox;
    LIST_HEAD(, job_record) records; /* newest first */
    uint64_t ended;
};

/*
 * Starts a job, and takes over the message's `meta` and `input`. The sink's context becomes the
 * record. Returns NULL if the job cannot be added.
 */
struct job_record *job_table_start(struct job_table *table, struct control_message *message,
                                   int input, struct output_sink sink, struct error *err);
/* By id, tag or pid:N. Of several, the newest. */
struct job_record *job_table_find(const struct job_table *table, const char *name,
                                  struct error *err);
/* Completes the records of jobs that have ended, and forgets the oldest. */
void job_table_tidy(struct job_table *table);
void job_table_free(struct job_table *table);
