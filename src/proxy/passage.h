/* The one way through the gate, for every route: check the rules, then connect. */
#pragma once

#include "proxy/gate.h"
#include "proxy/http.h"

struct passage {
    int server; /* or -1 */
    const char
        *credentials; /* for the caller's own proxy; NULL if the server is reached directly */
    struct buf early; /* what the server has sent already */
    bool denied;      /* by the rules, and the supervisor has been told */
    struct error why; /* of any failure */
};

/* For a tunnel, the caller's own proxy has agreed by the time it returns. Free it either way. */
bool passage_open(struct passage *passage, struct gate *gate, const struct http_request *request);
void passage_free(struct passage *passage);
/* Carries a connection that has no request of its own. False if the client is to get a reset. */
bool passage_carry(struct gate *gate, const struct endpoint *to, int client);

/* Reads at least an HTTP head, and returns that head's length, or 0. */
size_t passage_read_head(int fd, struct buf *bytes);
