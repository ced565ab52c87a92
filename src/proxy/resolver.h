/*
 * The sandbox's name server. It gives each allowed name a stand-in address, says that no other
 * name exists, and asks nobody. Only the proxy's main thread uses it.
 */
#pragma once

#include "proxy/address.h"
#include "proxy/gate.h"

struct resolver {
    int fd;               /* or -1 */
    struct strings names; /* by address, from STAND_IN_FIRST; empty where a rule has that address */
};

/* Answers one waiting query. */
void resolver_answer(struct resolver *resolver, struct gate *gate);
/* What the command meant by dialling this address: the name that it stands for, or itself. */
void resolver_translate(const struct resolver *resolver, const union address *dialled,
                        struct endpoint *meant);
