#include "output/captures.h"

void captures_init(struct captures *captures, struct cap cap, enum cleaning cleaning)
{
    *captures = (struct captures){.cleaning = cleaning};
    for (size_t i = 0; i < STREAMS; i++) {
        captures->cleaners[i].normalize = cleaning == CLEANING_NORMALIZE;
        capture_init(&captures->streams[i], cap);
    }
}

struct span captures_add(struct captures *captures, enum stream stream, struct span bytes)
{
    if (captures->cleaning != CLEANING_NONE) {
        buf_truncate(&captures->cleaned, 0);
        clean(&captures->cleaners[stream], bytes, &captures->cleaned);
        bytes = buf_span(&captures->cleaned);
    }
    capture_add(&captures->streams[stream], bytes);
    return bytes;
}

struct span captures_finish(struct captures *captures, enum stream stream)
{
    buf_free(&captures->cleaned);
    clean_finish(&captures->cleaners[stream], &captures->cleaned);
    clean_free(&captures->cleaners[stream]);
    capture_add(&captures->streams[stream], buf_span(&captures->cleaned));
    return buf_span(&captures->cleaned);
}

uint64_t captures_tail_needed(const struct captures *captures, enum stream stream)
{
    const struct capture *capture = &captures->streams[stream];

    if (captures->cleaning != CLEANING_NONE || capture->head.len < capture->tail.limit)
        return UNLIMITED;
    return capture->tail.limit;
}

void captures_free(struct captures *captures)
{
    for (size_t i = 0; i < STREAMS; i++) {
        clean_free(&captures->cleaners[i]);
        capture_free(&captures->streams[i]);
    }
    buf_free(&captures->cleaned);
}
