/* One client of a named sandbox, as the server sees it. */
#pragma once

#include "supervisor/server/job_table.h"

enum session_state {
    SESSION_NEW,
    SESSION_OWNER,    /* it started the job, never falls behind, and takes it along if it dies */
    SESSION_ATTACHED, /* it follows the scrollback, and can fall behind */
    SESSION_WAITING,
    SESSION_SPAWNING,
    SESSION_SENDING,
    SESSION_GRANTING,
    SESSION_ANSWERED, /* it is dropped once the answer has gone out */
};

struct session {
    struct channel channel;
    enum session_state state;
    struct job_record *record; /* or NULL */
    uint64_t offset;           /* of its next byte in the job's output, or when sending, input */
    uint64_t last;             /* the offset at which its output ends, once that is known */
    uint64_t told[STREAMS];    /* how much of each stream it has been told of */
    uint64_t told_memory;
    struct buf unsent; /* input */
    LIST_ENTRY(session) link, follower;
};

/* Keeps a job's output in its record, and passes it on to the sessions that follow the job. */
extern const struct output_sink session_sink;

/* Both end the exchange. */
void session_answer(struct session *session, const char *text);
void session_refuse(struct session *session, const char *why);
void session_follow(struct session *session, struct job_record *record, enum session_state state,
                    uint64_t offset);
void session_take_input(struct session *session, struct span bytes);
/* Whether its next message can be taken. */
bool session_is_listened_to(const struct session *session);
void session_watch(struct session *session, struct loop *loop);
/* Does what can be done for it now. Results are held back unless `may_conclude`. */
void session_serve(struct session *session, bool may_conclude);
bool session_is_gone(const struct session *session, const struct loop *loop);
void session_free(struct session *session);
