/* The supervisor's side of the proxy: starting it, hearing from it, and ending it. */
#ifndef HOST_NETWORK_H
#define HOST_NETWORK_H

#include "policy/settings.h"
#include "wire/channel.h"

struct network {
    int pid; /* 0 if there is no proxy */
    struct channel channel;
};

/* The HTTP proxy's port inside, or 0 if none is needed. Refuses ports that clash. */
bool network_choose_port(const struct settings *settings, uint16_t *port, struct error *err);
void network_init(struct network *network);
/* Starts the proxy if the settings need one, and gives the init's end of its tap, or -1. */
bool network_start(struct network *network, const struct settings *settings, uint16_t port,
                   int *tap, struct error *err);
/* Allocates nothing. */
void network_end(struct network *network);

#endif
