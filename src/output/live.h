/*
 * Output that is passed on as it arrives, as bytes or JSON Lines. Under a cap, only the head goes
 * out at once. The rest is captured, and live_finish prints its tail after a marker.
 */
#pragma once

#include "output/shorten.h"

struct live {
    bool as_json;
    bool from_pty;
    uint64_t offset;      /* of the next byte, over both streams */
    struct cut_rule rule; /* its budget is what the cap still allows */
    uint64_t head_budget;
    bool head_over;
    struct buf unfinished[STREAMS]; /* the start of a character */
    struct capture rest[STREAMS];   /* all that came after the head */
};

void live_init(struct live *live, struct cap cap, enum keep keep, bool as_json);
/* Whether bytes come out just as they go in, so that the caller may pass them on itself. */
bool live_is_verbatim(const struct live *live);
/* These add to what is to be written to stdout and stderr. */
void live_add(struct live *live, enum stream stream, struct span bytes, struct buf out[STREAMS]);
/* Passes over bytes that were lost before they could be shown. */
void live_skip(struct live *live, uint64_t len, struct buf out[STREAMS]);
/* Adds the markers and tails, and says how much each stream lost to the cap. */
void live_finish(struct live *live, struct buf out[STREAMS], uint64_t omitted[STREAMS]);
void live_free(struct live *live);
