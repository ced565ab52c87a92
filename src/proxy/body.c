#include "proxy/body.h"

#include <ctype.h>

struct body body_counted(uint64_t len)
{
    return (struct body){len ? BODY_COUNTED : BODY_ENDED, len};
}

struct body body_chunked(void)
{
    return (struct body){BODY_SIZE_START, 0};
}

static enum body_state expect(int byte, int wanted, enum body_state next)
{
    return byte == wanted ? next : BODY_BROKEN;
}

static enum body_state in_line(int byte, enum body_state same, enum body_state at_end)
{
    return byte == '\r' ? at_end : iscntrl(byte) && byte != '\t' ? BODY_BROKEN : same;
}

static enum body_state in_size(struct body *body, int byte)
{
    if (isxdigit(byte) && body->left < UINT64_MAX >> 8) {
        body->left =
            body->left * 16 + (uint64_t)(isdigit(byte) ? byte - '0' : tolower(byte) - 'a' + 10);
        return BODY_SIZE;
    }
    if (body->state == BODY_SIZE_START)
        return BODY_BROKEN;
    return byte == ';' ? BODY_EXTENSION : expect(byte, '\r', BODY_SIZE_LF);
}

/* Strict, so that no server can read the framing differently. */
static enum body_state advance(struct body *body, int byte)
{
    switch (body->state) {
    case BODY_SIZE_START:
    case BODY_SIZE:
        return in_size(body, byte);
    case BODY_EXTENSION:
        return in_line(byte, BODY_EXTENSION, BODY_SIZE_LF);
    case BODY_SIZE_LF:
        return expect(byte, '\n', body->left ? BODY_CHUNK : BODY_TRAILER_START);
    case BODY_CHUNK_CR:
        return expect(byte, '\r', BODY_CHUNK_LF);
    case BODY_CHUNK_LF:
        return expect(byte, '\n', BODY_SIZE_START);
    case BODY_TRAILER_START:
        return in_line(byte, BODY_TRAILER, BODY_LAST_LF);
    case BODY_TRAILER:
        return in_line(byte, BODY_TRAILER, BODY_TRAILER_LF);
    case BODY_TRAILER_LF:
        return expect(byte, '\n', BODY_TRAILER_START);
    default:
        return expect(byte, '\n', BODY_ENDED);
    }
}

size_t body_take(struct body *body, struct span bytes)
{
    size_t at = 0;

    while (at < bytes.len && body->state > BODY_BROKEN) {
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
