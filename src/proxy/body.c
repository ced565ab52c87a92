#include "proxy/body.h"

#include <ctype.h>

/* The framing of chunks. It is strict, so that no server can read it differently. */
static const struct transition {
    char awaited;
    enum body_state next;
    enum body_state on_text; /* after any other byte but a control */
} transitions[] = {
    [BODY_SIZE] = {'\r', BODY_SIZE_LF, BODY_BROKEN},
    [BODY_EXTENSION] = {'\r', BODY_SIZE_LF, BODY_EXTENSION},
    [BODY_SIZE_LF] = {'\n', BODY_CHUNK, BODY_BROKEN},
    [BODY_CHUNK_CR] = {'\r', BODY_CHUNK_LF, BODY_BROKEN},
    [BODY_CHUNK_LF] = {'\n', BODY_SIZE_START, BODY_BROKEN},
    [BODY_TRAILER_START] = {'\r', BODY_LAST_LF, BODY_TRAILER},
    [BODY_TRAILER] = {'\r', BODY_TRAILER_LF, BODY_TRAILER},
    [BODY_TRAILER_LF] = {'\n', BODY_TRAILER_START, BODY_BROKEN},
    [BODY_LAST_LF] = {'\n', BODY_ENDED, BODY_BROKEN},
};

struct body body_counted(uint64_t len)
{
    return (struct body){.state = len ? BODY_COUNTED : BODY_ENDED, .left = len};
}

struct body body_chunked(void)
{
    return (struct body){.state = BODY_SIZE_START};
}

bool body_is_open(const struct body *body)
{
    return body->state != BODY_ENDED && body->state != BODY_BROKEN;
}

static enum body_state advance(struct body *body, int byte)
{
    const struct transition *transition = &transitions[body->state];
    bool in_size = body->state == BODY_SIZE_START || body->state == BODY_SIZE;

    if (in_size && isxdigit(byte) && body->left < UINT64_MAX >> 8) {
        body->left =
            body->left * 16 + (uint64_t)(isdigit(byte) ? byte - '0' : tolower(byte) - 'a' + 10);
        return BODY_SIZE;
    }
    if (body->state == BODY_SIZE_START)
        return BODY_BROKEN;
    if (body->state == BODY_SIZE && byte == ';')
        return BODY_EXTENSION;
    if (byte != transition->awaited)
        return iscntrl(byte) && byte != '\t' ? BODY_BROKEN : transition->on_text;
    /* A chunk of size 0 is the last. */
    return transition->next == BODY_CHUNK && body->left == 0 ? BODY_TRAILER_START
                                                             : transition->next;
}

size_t body_take(struct body *body, struct span bytes)
{
    size_t at = 0;

    while (at < bytes.len && body_is_open(body)) {
        if (body->state == BODY_COUNTED || body->state == BODY_CHUNK) {
            size_t len = (size_t)MIN(body->left, bytes.len - at);

            at += len;
            body->left -= len;
            if (body->left == 0)
                body->state = body->state == BODY_CHUNK ? BODY_CHUNK_CR : BODY_ENDED;
        } else {
            body->state = advance(body, (unsigned char)bytes.data[at]);
            at += body->state != BODY_BROKEN;
        }
    }
    return at;
}
