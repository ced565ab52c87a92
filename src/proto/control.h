/*
 * The messages between a named sandbox and its clients. The sandbox speaks first, with a welcome
 * whose first field is its version. A client then asks one thing. A table in control.c says
 * which fields each message carries.
 */
#pragma once

#include "output/result.h"
#include "policy/environment.h"
#include "proto/job.h"

/* Raise it with any change to these messages. */
#define CONTROL_VERSION 2

enum control_type {
    TELL_WELCOME,
    TELL_DONE,    /* with `text` to print */
    TELL_REFUSED, /* with why, in `text` */
    TELL_JOB,     /* one row of a list */
    TELL_BEGIN,   /* a job's output follows, from the offset in `number` */
    TELL_OUTPUT,
    TELL_GAP,    /* `number` bytes are no longer held */
    TELL_MEMORY, /* the memory that the job uses now, in `number` */
    TELL_RESULT,

    ASK_RUN, /* with the job's input, if it has any */
    ASK_SPAWN,
    ASK_LIST,
    ASK_GRANT, /* the rule in `text`, if the digest is still `digest` */
    /* These name a job in `text`. */
    ASK_ATTACH,
    ASK_WAIT,
    ASK_SEND, /* at the offset in `number`, or UNLIMITED for the end */
    ASK_CLOSE_STDIN,
    ASK_ORDER, /* after ASK_RUN, for that job */
    /* After ASK_SEND. An empty one ends it. */
    ASK_INPUT,
};

struct welcome {
    uint64_t version;
    uint64_t pid, started_at, running_jobs;
    char *policy; /* as from given_text */
    enum format format;
    char *workdir, *temp;
    char *project; /* or NULL */
    struct environment environment;
    struct strings writable, guarded, overlays, lowers;
};

/* What a named sandbox needs to list a job and to store its output. */
struct job_meta {
    char *tag; /* or NULL */
    char *command, *digest;
    struct cap cap;
    enum keep keep;
    enum cleaning cleaning;
    uint64_t scrollback;
    bool open_stdin, has_pty;
    bool ends_only; /* its client will show no more than the cap keeps, and needs no more */
};

enum replay { REPLAY_LAST, REPLAY_FROM, REPLAY_COUNT };

struct control_message {
    enum control_type type;
    char *text, *digest;
    uint64_t number, pid;
    bool all;
    enum replay replay;
    enum stream stream;
    struct span bytes;
    struct welcome welcome;
    struct job_request request;
    struct job_meta meta;
    struct order order;
    struct result result;
};

/* `fds` may be NULL. Its descriptors are taken over. */
void control_send(struct channel *channel, struct control_message *message, struct fd_list *fds);
/* Whether the other side would take a message of this size. */
bool control_fits(struct control_message *message);
/* Call control_message_free either way. A welcome of another version holds that version alone. */
bool control_decode(const struct frame *frame, struct control_message *message);
void control_message_free(struct control_message *message);
void job_meta_free(struct job_meta *meta);
