#include "output/record.h"

void record_init(struct record *record, struct cap cap, enum cleaning cleaning)
{
    *record = (struct record){.cleaning = cleaning};
    for (size_t i = 0; i < STREAMS; i++) {
        record->cleaners[i].normalize = cleaning == CLEANING_NORMALIZE;
        capture_init(&record->captures[i], cap);
    }
}

struct span record_add(struct record *record, enum stream stream, struct span bytes)
{
    if (record->cleaning != CLEANING_NONE) {
        buf_truncate(&record->cleaned, 0);
        clean(&record->cleaners[stream], bytes, &record->cleaned);
        bytes = buf_span(&record->cleaned);
    }
    capture_add(&record->captures[stream], bytes);
    return bytes;
}

struct span record_finish(struct record *record, enum stream stream)
{
    buf_free(&record->cleaned);
    clean_finish(&record->cleaners[stream], &record->cleaned);
    clean_free(&record->cleaners[stream]);
    capture_add(&record->captures[stream], buf_span(&record->cleaned));
    return buf_span(&record->cleaned);
}

void record_free(struct record *record)
{
    for (size_t i = 0; i < STREAMS; i++) {
        clean_free(&record->cleaners[i]);
        capture_free(&record->captures[i]);
    }
    buf_free(&record->cleaned);
}
