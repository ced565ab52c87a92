#include "proxy/places.h"

#include "proto/proxy.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

void places_init(struct places *places)
{
    *places = (struct places){.lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&places->list);
}

/*
 * For how many milliseconds no data has moved, or -1 if the client may still send. TCP cannot tell
 * a client that has left from one that has half-closed and waits for its answer.
 */
static int64_t idle_time(int client)
{
    struct tcp_info info = {0};

    if (getsockopt(client, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)}) < 0)
        return -1;
    if (info.tcpi_state != TCP_CLOSE_WAIT && info.tcpi_state != TCP_CLOSE)
        return -1;
    return MIN(info.tcpi_last_data_sent, info.tcpi_last_data_recv);
}

static void drop_longest_idle(struct places *places)
{
    struct place *chosen = NULL;
    int64_t longest = -1;

    for (struct place *each = TAILQ_FIRST(&places->list); each; each = TAILQ_NEXT(each, link)) {
        int64_t idle = each->dropped ? -1 : idle_time(each->client);

        if (idle > longest) {
            longest = idle;
            chosen = each;
        }
    }
    /* Connecting to AF_UNSPEC resets a connection, and wakes its thread with an error. */
    if (!chosen || connect(chosen->client, &(struct sockaddr){.sa_family = AF_UNSPEC},
                           sizeof(struct sockaddr)) < 0)
        return;
    chosen->dropped = true;
    places->taken--;
    places->dropped++;
}

bool places_enter(struct places *places, struct place *place)
{
    pthread_mutex_lock(&places->lock);
    /* A thread in a slow lookup notices late that it was dropped, so those are bounded too. */
    if (places->taken == PROXY_MOST_CONNECTIONS && places->dropped < PROXY_MOST_CONNECTIONS)
        drop_longest_idle(places);
    bool has_room = places->taken < PROXY_MOST_CONNECTIONS;

    if (has_room) {
        TAILQ_INSERT_TAIL(&places->list, place, link);
        places->taken++;
    }
    pthread_mutex_unlock(&places->lock);
    return has_room;
}

void places_leave(struct places *places, struct place *place)
{
    pthread_mutex_lock(&places->lock);
    TAILQ_REMOVE(&places->list, place, link);
    if (place->dropped)
        places->dropped--;
    else
        places->taken--;
    pthread_mutex_unlock(&places->lock);
}
