/* A named sandbox's jobs, running and ended, with what is kept of each. */
#ifndef NAMED_TABLE_H
#define NAMED_TABLE_H

#include "host/sandbox.h"
#include "named/scrollback.h"
#include "wire/control.h"

#define LIVE_JOBS_MOST 512
#define ENDED_JOBS_KEPT 256

struct entry {
    struct job job;
    struct keeping keeping;
    struct record record; /* for --wait */
    struct scrollback scrollback;
    int input;        /* for --send, or -1 */
    uint64_t sent;    /* how much has gone into it */
    bool recorded;    /* the record is complete */
    uint64_t retired; /* its place in the order of ending, once no process is left; else 0 */
    unsigned clients;
    struct entry *next;
};

struct table {
    struct sandbox *sandbox;
    struct entry *newest;
    uint64_t retired;
};

/* Takes over the message's `keeping`, and `input`. Returns NULL if the job cannot be added. */
struct entry *table_start(struct table *table, struct control_message *message, int input,
                          struct error *err);
/* By id, tag or pid:N. Of several, the newest. */
struct entry *table_find(const struct table *table, const char *name, struct error *err);
void table_add_output(struct entry *entry, enum stream stream, struct span bytes);
/* Completes the records of jobs that have ended, and forgets the oldest. */
void table_tidy(struct table *table);
size_t table_running(const struct table *table);
void table_free(struct table *table);

#endif
