#include "output/capture.h"

#include "base/utf8.h"

/* Hints and the status line read the output, however little of it is to be shown. */
#define LEAST_KEPT 4000

void capture_init(struct capture *capture, struct cap cap)
{
    uint64_t kept = UNLIMITED;

    /* The spare bytes let a cut look at the whole character that it would split. */
    if (cap.size < UNLIMITED / (2 * UTF8_LONGEST))
        kept = MAX(cap.size * (cap.in_chars ? UTF8_LONGEST : 1), LEAST_KEPT) + 2 * UTF8_LONGEST;
    *capture = (struct capture){0};
    ring_init(&capture->tail, kept);
}

void capture_add(struct capture *capture, struct span bytes)
{
    size_t to_head = MIN(bytes.len, capture->tail.limit - capture->head.len);

    buf_add(&capture->head, bytes.data, to_head);
    ring_add(&capture->tail, (struct span){bytes.data + to_head, bytes.len - to_head});
    capture->total += bytes.len;
}

void capture_skip(struct capture *capture, uint64_t len)
{
    if (len == 0)
        return;
    buf_truncate(&capture->tail.bytes, 0);
    capture->tail.end = 0;
    capture->total += len;
}

uint64_t capture_gap(const struct capture *capture)
{
    return capture->total - capture->head.len - capture->tail.bytes.len;
}

void capture_last(const struct capture *capture, size_t len, struct buf *out)
{
    size_t from_tail = MIN(len, capture->tail.bytes.len);
    size_t from_head = capture_gap(capture) ? 0 : MIN(len - from_tail, capture->head.len);

    buf_add(out, buf_text(&capture->head) + capture->head.len - from_head, from_head);
    ring_copy(&capture->tail, capture->tail.end - from_tail, out);
}

void capture_free(struct capture *capture)
{
    buf_free(&capture->head);
    ring_free(&capture->tail);
}
