/* A named sandbox's jobs, running and ended, with what is kept of each. */
#pragma once

#include "output/captures.h"
#include "proto/control.h"
#include "supervisor/sandbox.h"
#include "supervisor/server/scrollback.h"

#define LIVE_JOBS_MOST 512
#define ENDED_JOBS_KEPT 256

struct job_record {
    struct job job;
    struct job_meta meta;
    struct captures captures; /* for --wait */
    struct scrollback scrollback;
    int input;        /* for --send, or -1 */
    uint64_t sent;    /* how much has gone into it */
    bool recorded;    /* the record is complete */
    uint64_t retired; /* its place in the order of ending, once no process is left; else 0 */
    unsigned clients;
    struct job_record *next;
};

struct job_table {
    struct sandbox *sandbox;
    struct job_record *newest;
    uint64_t retired;
};

/* Takes over the message's `keeping`, and `input`. Returns NULL if the job cannot be added. */
struct job_record *job_table_start(struct job_table *table, struct control_message *message,
                                   int input, struct error *err);
/* By id, tag or pid:N. Of several, the newest. */
struct job_record *job_table_find(const struct job_table *table, const char *name,
                                  struct error *err);
void job_table_add_output(struct job_record *record, enum stream stream, struct span bytes);
/* Completes the records of jobs that have ended, and forgets the oldest. */
void job_table_tidy(struct job_table *table);
size_t job_table_running(const struct job_table *table);
void job_table_free(struct job_table *table);
