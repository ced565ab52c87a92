/* What is kept of a job's two streams for its result: cleaned if asked, then captured. */
#ifndef OUTPUT_RECORD_H
#define OUTPUT_RECORD_H

#include "output/capture.h"
#include "output/clean.h"

enum cleaning { CLEANING_NONE, CLEANING_ESCAPES, CLEANING_NORMALIZE };

struct record {
    enum cleaning cleaning;
    struct cleaner cleaners[STREAMS];
    struct capture captures[STREAMS];
    struct buf cleaned;
};

void record_init(struct record *record, struct cap cap, enum cleaning cleaning);
/* Both return the bytes as they were captured, which last until the next call. */
struct span record_add(struct record *record, enum stream stream, struct span bytes);
struct span record_finish(struct record *record, enum stream stream);
void record_free(struct record *record);

#endif
