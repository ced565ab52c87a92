/*
 * One command in a sandbox, from its start to its result.
 *
 *   RUNNING ─ it exits ──── LINGERING ─┬─ (in a named sandbox) ─┬─ DRAINING ── WEIGHING ── DONE
 *      ├───── a limit ───── ENDING ────┴─ KILLING ──────────────┘
 *      └───── memory ─────────────────────┘
 */
#pragma once

#include "output/result.h"
#include "proto/job.h"
#include "supervisor/pty.h"

enum job_state {
    JOB_RUNNING,
    JOB_LINGERING, /* what it left running may finish writing */
    JOB_ENDING,    /* it got its signal, and has its grace */
    JOB_KILLING,
    JOB_DRAINING, /* what is still in the pipes is read, with no waiting */
    JOB_WEIGHING, /* --disk has the last word, once its files are measured */
    JOB_DONE,
};

/* Where a job's output goes. All zeroes is nowhere. */
struct output_sink {
    void *context;
    void (*add)(void *context, enum stream stream, struct span bytes);
    /* How many of the last bytes matter from here on, or UNLIMITED if every byte does. */
    uint64_t (*tail_needed)(void *context, enum stream stream);
    /* Counts bytes that were thrown away unread, because at least that tail was behind them. */
    void (*skip)(void *context, enum stream stream, uint64_t len);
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
    enum { WEIGHT_KNOWN, WEIGHT_WANTED, WEIGHT_ASKED_FOR } weight;
    bool killed;  /* it got KILL */
    bool stopped; /* by an order, so its silence does not count as idle */
    bool held;    /* its reader is behind, so its output is not read */
    struct channel *init;
    struct output_sink sink;
    struct job_output outputs[STREAMS];
    struct pty pty;
    uint64_t started, state_ends, last_output, last_step; /* instants */
    struct reaped reaped;
    uint64_t memory, earlier_memory, sampled_cpu_us;
    uint64_t blamed_from;   /* if not 0, a process of this size is the one that the kernel killed */
    uint64_t largest_bytes; /* of the process that the result names */
    struct result result;
    struct job *next;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `each` is a name to declare. */
#define FOR_EACH_JOB(each, first)                                                                  \
    for (__typeof__(*(first)) *each = (first); each; each = each->next)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The id, `init`, `sink`, `weight` and `keeps_leftovers` are set. Takes over `input` and the socket
 * to the watcher, either of which may be -1. A watched job without one fails, and leaves `err`
 * alone. */
bool job_start(struct job *job, struct job_request *request, int input, int watcher,
               struct error *err);
/* NULL if it is not among these. */
struct job *job_find(struct job *jobs, uint64_t id);
/* INIT_STARTED or INIT_REAPED. */
void job_take_message(struct job *job, struct init_message *message, struct fd_list *fds);
/* The sandbox is gone, and the job with it. */
void job_lose(struct job *job, const char *why);

void job_watch(const struct job *job, struct loop *loop);
/* Hands what is waiting in its pipes to the sink. Call it before job_step. */
void job_read_output(struct job *job, const struct loop *loop, int dev_null);
void job_step(struct job *job, const struct loop *loop);
/* When its state must next change, whatever else happens. */
uint64_t job_deadline(const struct job *job);

void job_obey(struct job *job, const struct order *order);
/* These set the status, unless an earlier limit has. The first allows the grace. */
void job_end(struct job *job, enum status status, uint64_t limit);
void job_kill(struct job *job, enum status status, uint64_t limit);
/* Kills it, as sbxrun's own failure. */
void job_fail(struct job *job, const char *why);

void job_free(struct job *job);
