/* One client, as a named sandbox sees it, once it has asked for something that takes time. */
#ifndef NAMED_PEER_H
#define NAMED_PEER_H

#include "named/table.h"

enum peer_state {
    PEER_NEW,
    PEER_OWNER,    /* it started the job, gets every byte, and takes the job with it if it dies */
    PEER_ATTACHED, /* it follows the scrollback, and can fall behind */
    PEER_WAITING,
    PEER_SPAWNING,
    PEER_SENDING,
    PEER_GRANTING,
    PEER_ANSWERED, /* it is dropped once the answer has gone out */
};

struct peer {
    struct channel channel;
    enum peer_state state;
    struct entry *entry; /* or NULL */
    uint64_t offset;     /* of its next byte in the job's output, or when sending, input */
    uint64_t last;       /* the offset at which its output ends, once that is known */
    uint64_t told_memory;
    struct buf unsent; /* input */
    struct peer *next;
};

/* Both end the exchange. */
void peer_answer(struct peer *peer, const char *text);
void peer_refuse(struct peer *peer, const char *why);
void peer_follow(struct peer *peer, struct entry *entry, enum peer_state state, uint64_t offset);
/* Passes on a job's new output if the peer is ready. Call it before the scrollback has it. */
void peer_offer(struct peer *peer, const struct entry *entry, enum stream stream,
                struct span bytes);
void peer_take_input(struct peer *peer, struct span bytes);
/* Whether its next message can be taken. */
bool peer_is_listened_to(const struct peer *peer);
void peer_watch(struct peer *peer, struct loop *loop);
/* Does what can be done for it now. Outcomes are held back unless `may_conclude`. */
void peer_serve(struct peer *peer, bool may_conclude);
bool peer_is_gone(const struct peer *peer, const struct loop *loop);
void peer_free(struct peer *peer);

#endif
