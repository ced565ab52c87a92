/* The line that shows on a terminal how a long run is going. */
#pragma once

#include "client/writer.h"

struct statusline {
    bool wanted, shown;
    uint64_t began, next_at;
};

void statusline_start(struct statusline *line);
void statusline_watch(const struct statusline *line, struct loop *loop);
/* `latest` is the stream that was written last. */
void statusline_step(struct statusline *line, struct writer *writer, uint64_t memory,
                     uint64_t bytes, const struct capture *latest);
void statusline_erase(struct statusline *line, struct writer *writer);
