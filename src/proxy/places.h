/* The connections that the proxy serves at once, on all routes together. */
#pragma once

#include "base/base.h"

#include <bsd/sys/queue.h>
#include <pthread.h>

struct place {
    TAILQ_ENTRY(place) link;
    int client;
    bool dropped;
};

struct places {
    pthread_mutex_t lock;
    TAILQ_HEAD(place_list, place) list; /* oldest first */
    size_t taken, dropped;              /* a dropped one is listed until its thread has noticed */
};

void places_init(struct places *places);
/*
 * When all are taken, it resets the longest idle connection whose client has stopped sending.
 * False if there is none.
 */
bool places_enter(struct places *places, struct place *place);
/* Call it before closing the client's socket. */
void places_leave(struct places *places, struct place *place);
