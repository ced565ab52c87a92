/* A result as --format json and --format report print it. */
#pragma once

#include "output/explanation.h"
#include "output/json.h"
#include "output/result.h"
#include "output/shorten.h"

/* The fields status, exit_code and signal. */
void format_json_ending(const struct result *result, struct buf *out);
/* One line. As the last of a stream of events, it has "event":"exit". `drain` may be NULL. */
void format_json(const struct result *result, const struct span texts[STREAMS], bool as_event,
                 const struct json_drain *drain, struct buf *out);
/* Both streams, the explanation unless it is NULL, and the ending, within the cap as a whole. */
void format_report(const struct result *result, const struct capture captures[STREAMS],
                   const struct explanation *explanation, struct cut_rule rule, struct buf *out);
/* A line of sbxrun's own. Controls in the message are spelled out. */
void format_note(const char *message, struct buf *out);
