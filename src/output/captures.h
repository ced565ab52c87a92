/* What is kept of a job's two streams for its result: cleaned if asked, then captured. */
#pragma once

#include "output/capture.h"
#include "output/clean.h"

struct captures {
    enum cleaning cleaning;
    struct cleaner cleaners[STREAMS];
    struct capture streams[STREAMS];
    struct buf cleaned;
};

void captures_init(struct captures *captures, struct cap cap, enum cleaning cleaning);
/* Both return the bytes as they were captured, which last until the next call. */
struct span captures_add(struct captures *captures, enum stream stream, struct span bytes);
struct span captures_finish(struct captures *captures, enum stream stream);
/* How many of its last bytes matter from here on, or UNLIMITED if the next ones do too. */
uint64_t captures_tail_needed(const struct captures *captures, enum stream stream);
void captures_free(struct captures *captures);
