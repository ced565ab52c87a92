/* Writes JSON on one line. Any bytes make a valid string. */
#pragma once

#include "base/buf.h"
#include "base/strings.h"

/* Takes the text made so far, so that a long line need never be held whole. */
struct json_drain {
    void (*take)(void *context, struct span text);
    void *context;
};

/* Each call adds a value to the open object or array, in which `key` is NULL. */
void json_open(struct buf *out, const char *key, char bracket);
void json_close(struct buf *out, char bracket);
/* Closes the outermost value, and ends the line. */
void json_finish(struct buf *out, char bracket);

void json_bytes(struct buf *out, const char *key, struct span bytes);
/* The same, but whenever `out` has grown long it is emptied into `drain`, unless that is NULL. */
void json_long_bytes(struct buf *out, const char *key, struct span bytes,
                     const struct json_drain *drain);
/* NULL gives null. */
void json_text(struct buf *out, const char *key, const char *text);
void json_texts(struct buf *out, const char *key, const struct strings *texts);
void json_number(struct buf *out, const char *key, uint64_t number);
void json_bool(struct buf *out, const char *key, bool value);
/* Milliseconds since 1970, as RFC 3339 in UTC. */
void json_date(struct buf *out, const char *key, uint64_t ms);
