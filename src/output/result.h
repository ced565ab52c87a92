/* The JSON and report forms of a result. */
#ifndef OUTPUT_RESULT_H
#define OUTPUT_RESULT_H

#include "output/outcome.h"
#include "output/shorten.h"

enum format { FORMAT_PLAIN, FORMAT_REPORT, FORMAT_JSON };

enum change { CHANGE_ADDED = 'a', CHANGE_MODIFIED = 'm', CHANGE_DELETED = 'd' };

/* What the overlays hold. Each entry is the letter of an enum change, then a path. */
struct changes {
    struct strings entries;
    bool truncated;
};

struct result {
    const struct outcome *outcome;
    struct span texts[STREAMS];
    bool truncated;
    struct strings hints;
    struct changes changes;
};

/* The fields status, exit_code and signal. */
void result_json_ending(const struct outcome *outcome, struct buf *out);
/* One line. As the last of a stream of events, it has "event":"exit". */
void result_json(const struct result *result, bool as_event, struct buf *out);
/* Both streams and the ending, within the cap as a whole. */
void result_report(const struct outcome *outcome, const struct capture captures[STREAMS],
                   struct cut_rule rule, struct buf *out);
/* A line of sbxrun's own, on which the message stays text. */
void result_note(const char *message, struct buf *out);

#endif
