/* Properties of messages: what is accepted is in range, and is written back byte for byte. */
#ifndef TESTS_FUZZ_PROTO_H
#define TESTS_FUZZ_PROTO_H

#include "property.h"

#include "proto/control.h"

#include <limits.h>
#include <signal.h>

struct loopback {
    struct channel near, far;
};

static inline void loopback_open(struct loopback *loopback)
{
    int fd = -1;

    REQUIRE(channel_pair(&loopback->near, &fd));
    channel_init(&loopback->far, fd);
}

/* The frame that was sent at the near end, which must fit the socket's buffer. */
static inline struct frame loopback_receive(struct loopback *loopback)
{
    struct frame frame = {0};

    while (!channel_next(&loopback->far, &frame))
        REQUIRE(channel_read(&loopback->far));
    return frame;
}

static inline void loopback_close(struct loopback *loopback)
{
    channel_close(&loopback->near);
    channel_close(&loopback->far);
}

static inline void require_sent(struct loopback *loopback, const struct frame *expected)
{
    struct frame sent = loopback_receive(loopback);

    REQUIRE(sent.type == expected->type && same(sent.body, expected->body));
}

/* These two return whether the frame was accepted. */
static inline bool init_reads_back(struct loopback *loopback, const struct frame *frame)
{
    struct init_message message;
    bool ok = init_decode(frame, &message);

    if (ok) {
        REQUIRE(message.number <= (message.type == INIT_SIGNAL ? NSIG - 1 : INT_MAX));
        REQUIRE(message.type != INIT_RUN || message.command.argv.count > 0);
        REQUIRE(message.type != INIT_FAILED || message.text);
        REQUIRE(!message.reaped.all || message.reaped.ended_at);
        init_send(&loopback->near, &message, NULL);
        require_sent(loopback, frame);
    }
    init_message_free(&message);
    return ok;
}

static inline bool control_reads_back(struct loopback *loopback, const struct frame *frame)
{
    struct control_message message;
    bool ok = control_decode(frame, &message);

    if (ok && (message.type != TELL_WELCOME || message.welcome.version == CONTROL_VERSION)) {
        struct buf words = {0};

        /* Each of these indexes a table. */
        result_describe(&message.result, &words);
        REQUIRE(words.len > 0 && message.result.enforcer < ENFORCER_COUNT);
        REQUIRE(message.stream < STREAMS);
        REQUIRE(message.order.number < (message.order.kind == ORDER_CLOSE_OUTPUT ? STREAMS : NSIG));
        control_send(&loopback->near, &message, NULL);
        require_sent(loopback, frame);
        buf_free(&words);
    }
    control_message_free(&message);
    return ok;
}

/*
 * The first byte is the type. Fields are eight bytes wide and mostly small, which a fuzzer is slow
 * to guess, so a byte under 8 stands for a whole field, and 8 makes the next byte stand for itself.
 */
static inline void fuzz_message(struct span input,
                                bool (*reads_back)(struct loopback *, const struct frame *))
{
    static struct loopback loopback;
    static bool is_open;
    struct frame frame = {.type = take_byte(&input)};
    struct buf body = {0};

    if (!is_open)
        loopback_open(&loopback);
    is_open = true;
    while (input.len > 0) {
        uint64_t byte = take_byte(&input);

        if (byte < 8)
            buf_add(&body, &byte, sizeof(byte));
        else
            buf_putc(&body, (char)(byte == 8 ? take_byte(&input) : byte));
    }
    /* A copy with nothing after it, so that the sanitizer sees a read past the end. */
    char *exact = malloc(MAX(body.len, 1));

    REQUIRE(exact != NULL);
    frame.body = (struct span){memcpy(exact, buf_text(&body), body.len), body.len};
    reads_back(&loopback, &frame);
    free(exact);
    buf_free(&body);
}

#endif
