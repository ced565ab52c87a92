/*
 * One command in a sandbox, from its start to its result.
 *
 *   RUNNING ─ it exits ──── LINGERING ─┬─ (in a named sandbox) ─┬─ DRAINING ── DONE
 *      ├───── a limit ───── ENDING ────┴─ KILLING ──────────────┘
 *      └───── memory ─────────────────────┘
 */
#pragma once

#include "output/capture.h"
#include "output/result.h"
#include "proto/job.h"
#include "supervisor/pty.h"

enum job_state {
    JOB_RUNNING,
    JOB_LINGERING, /* its leftovers may finish writing */
    JOB_ENDING,    /* it got TERM, and has its grace */
    JOB_KILLING,
    JOB_DRAINING, /* what is still in the pipes is read, with no waiting */
    JOB_DONE,
};

struct job_output {
    int fd;
    uint64_t read_to;    /* the count of bytes after the last read */
    unsigned times_full; /* in a row */
    uint64_t until;      /* the count of bytes at which lingering or draining stops */
};

struct job {
    uint64_t id;
    int pid; /* as seen inside; 0 until it has started */
    enum job_state state;
    struct job_options options;
    bool has_pty, keeps_leftovers;
    bool killed;  /* it got KILL */
    bool stopped; /* by an order, so its silence is no idling */
    bool held;    /* its reader is behind, so its output is not read */
    struct channel *init;
    struct job_output outputs[STREAMS];
    struct pty pty;
    uint64_t started, state_ends, last_output, last_step; /* instants */
    struct reaped reaped;
    uint64_t memory, earlier_memory, sampled_cpu_us;
    struct result result;
    struct job *next;
};

/* The id, `init` and `keeps_leftovers` are set. Takes over `input`, which may be -1. */
bool job_start(struct job *job, struct job_request *request, int input, struct error *err);
/* INIT_STARTED or INIT_REAPED. */
void job_hear(struct job *job, struct init_message *message, struct frame *frame);
/* The sandbox is gone, and the job with it. */
void job_lose(struct job *job, const char *why);

void job_watch(const struct job *job, struct loop *loop);
void job_step(struct job *job, const struct loop *loop);
/* When its state must next change, whatever else happens. */
uint64_t job_deadline(const struct job *job);

void job_obey(struct job *job, const struct order *order);
/* These set the status, unless an earlier limit has. The first allows the grace. */
void job_end(struct job *job, enum status status, uint64_t limit);
void job_kill(struct job *job, enum status status, uint64_t limit);

/* Output is pulled: in each round, once for each stream for which this is true. */
bool job_has_output(const struct job *job, enum stream stream, const struct loop *loop);
struct span job_read(struct job *job, enum stream stream, char *buffer, size_t size);
/* Throws away what is waiting and could never be shown, if there is much of it. */
void job_skip_needless(struct job *job, enum stream stream, struct capture *capture, int dev_null);

void job_free(struct job *job);
