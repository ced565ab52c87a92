/* Messages and their framing. */
#include "unit.h"

#include "../fuzz/proto.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define TEXTS(...)                                                                                 \
    {                                                                                              \
        (char *[]){__VA_ARGS__, NULL}, COUNT(((char *[]){__VA_ARGS__}))                            \
    }
#define ACCEPTS(kind, ...) init_accepts((struct init_message){.type = (kind), __VA_ARGS__})

typedef bool reader(struct loopback *loopback, const struct frame *frame);

static const struct command command = {
    .argv = TEXTS("sh", ""), .env = TEXTS("A=1"), .workdir = "/", .umask = 022};

/* The message just sent is accepted whole, and refused with any bytes missing or to spare. */
static void expect_exact_length(struct loopback *loopback, reader *reads_back)
{
    struct frame frame = loopback_receive(loopback);
    size_t whole = frame.body.len;
    struct buf body = {0};

    buf_add(&body, frame.body.data, whole);
    for (size_t len = 0; len <= whole + 1; len++) {
        frame.body = (struct span){buf_text(&body), len};
        REQUIRE(reads_back(loopback, &frame) == (len == whole));
    }
    /* A damaged message may still be a valid one. If so, reads_back holds it to its ranges. */
    frame.body.len = whole;
    for (size_t at = 0; at < whole; at++) {
        body.data[at] ^= 0x41;
        reads_back(loopback, &frame);
        body.data[at] ^= 0x41;
    }
    frame.type = UINT16_MAX;
    REQUIRE(!reads_back(loopback, &frame));
    buf_free(&body);
}

static bool init_accepts(struct init_message message)
{
    struct loopback loopback;

    loopback_open(&loopback);
    init_send(&loopback.near, &message, NULL);
    struct frame frame = loopback_receive(&loopback);
    bool ok = init_decode(&frame, &message);

    init_message_free(&message);
    loopback_close(&loopback);
    return ok;
}

static void send_header(const struct loopback *loopback, uint32_t len, uint16_t fd_count)
{
    const struct {
        uint32_t len;
        uint16_t type, fd_count;
    } header = {len, 7, fd_count};

    ck_assert(fd_write_all(loopback->near.fd, &header, sizeof(header)));
}

TEST(fields_come_back_as_they_were_written)
{
    struct strings texts = TEXTS("a", ""), texts_read = {0};
    struct span bytes = {"a\0b", 3}, bytes_read = {0};
    AUTO_BUF struct buf written = {0};
    struct codec writer = {.out = &written};
    char *absent = NULL;

    codec_number(&writer, UINT64_MAX, UINT64_MAX);
    codec_span(&writer, &bytes);
    codec_optional_text(&writer, &absent);
    codec_texts(&writer, &texts);
    struct codec codec = {.in = buf_span(&written)};

    ck_assert_uint_eq(codec_number(&codec, 0, UINT64_MAX), UINT64_MAX);
    codec_span(&codec, &bytes_read);
    codec_optional_text(&codec, &absent);
    codec_texts(&codec, &texts_read);
    ck_assert(codec_is_whole(&codec) && same(bytes, bytes_read) && !absent);
    buf_truncate(&written, 0);
    join(&texts_read, &written);
    expect_text("texts", &written, "a|");
    strings_free(&texts_read);
}

TEST(a_text_with_a_nul_spoils_the_rest_of_its_message)
{
    AUTO_BUF struct buf written = {0};
    struct codec writer = {.out = &written};
    char *text = NULL;

    codec_span(&writer, &(struct span){"a\0b", 3});
    codec_number(&writer, 5, 9);
    struct codec codec = {.in = buf_span(&written)};

    codec_text(&codec, &text);
    ck_assert_uint_eq(codec_number(&codec, 0, 9), 0);
    ck_assert(!codec_is_whole(&codec));
    free(text);
}

TEST(every_init_message_is_accepted_only_whole)
{
    struct identity identity = {"/a", 1, 2};
    struct loopback loopback;

    loopback_open(&loopback);
    for (unsigned type = INIT_SETUP; type <= INIT_REAPED; type++) {
        struct init_message message = {
            .type = (enum init_type)type,
            .job = 3,
            .number = 9,
            .text = "why",
            .setup = {.procs = 9,
                      .writable = TEXTS("/a", "/b"),
                      .identities = &identity,
                      .identity_count = 1},
            .command = command,
            .reaped = {.cpu_us = 1, .ended_at = 2, .error = "no", .all = true}};

        init_send(&loopback.near, &message, NULL);
        expect_exact_length(&loopback, init_reads_back);
    }
    loopback_close(&loopback);
}

TEST(every_control_message_is_accepted_only_whole)
{
    struct loopback loopback;

    loopback_open(&loopback);
    for (unsigned type = TELL_WELCOME; type <= ASK_INPUT; type++) {
        struct control_message message = {
            .type = (enum control_type)type,
            .text = "job",
            .digest = "d",
            .bytes = {"a\0b", 3},
            .welcome = {.version = CONTROL_VERSION, .policy = "p", .writable = TEXTS("/a")},
            .request.command = command,
            .meta = {.tag = "t", .command = "c"},
            .order = {ORDER_SIGNAL, SIGINT, {80, 24}},
            .result = {.status = STATUS_SIGNALED, .code = SIGKILL, .denied_hosts = TEXTS("a:80")}};

        control_send(&loopback.near, &message, NULL);
        expect_exact_length(&loopback, control_reads_back);
    }
    loopback_close(&loopback);
}

TEST(a_field_out_of_range_is_refused)
{
    ck_assert(ACCEPTS(INIT_SIGNAL, .number = NSIG - 1));
    ck_assert(!ACCEPTS(INIT_SIGNAL, .number = NSIG));
    ck_assert(!ACCEPTS(INIT_STARTED, .number = UINT_MAX));
    ck_assert(!ACCEPTS(INIT_READY, .number = DEGRADED_ALL + 1));
    ck_assert(!ACCEPTS(INIT_RUN, .command.env = command.env));
    ck_assert(!ACCEPTS(INIT_REAPED, .reaped.wait_status = 0x10000));
    ck_assert(!ACCEPTS(INIT_REAPED, .reaped.cpu_us = UINT64_MAX));
    ck_assert(!ACCEPTS(INIT_REAPED, .reaped.all = true));
}

TEST(another_releases_welcome_gives_its_version)
{
    const uint64_t body[] = {CONTROL_VERSION + 1, UINT64_MAX};
    const struct frame frame = {.type = TELL_WELCOME, .body = {(const char *)body, sizeof(body)}};
    struct control_message message;

    ck_assert(control_decode(&frame, &message));
    ck_assert_uint_eq(message.welcome.version, CONTROL_VERSION + 1);
    control_message_free(&message);
}

TEST(a_frame_waits_for_its_last_byte)
{
    struct loopback loopback;
    struct frame frame;

    loopback_open(&loopback);
    send_header(&loopback, 3, 0);
    for (const char *at = "abc"; *at; at++) {
        ck_assert(channel_read(&loopback.far) && !channel_next(&loopback.far, &frame));
        ck_assert(fd_write_all(loopback.near.fd, at, 1));
    }
    require_sent(&loopback, &(struct frame){.type = 7, .body = span_of("abc")});
    send_header(&loopback, 3, 0);
    channel_close(&loopback.near);
    ck_assert(!channel_await(&loopback.far, &frame, NEVER) && loopback.far.ended);
    loopback_close(&loopback);
}

TEST(a_header_that_claims_too_much_ends_the_channel)
{
    for (uint16_t fd_count = 0; fd_count < 2; fd_count++) {
        struct loopback loopback;
        struct frame frame;

        loopback_open(&loopback);
        send_header(&loopback, fd_count ? 0 : CHANNEL_LARGEST + 1, fd_count);
        ck_assert(!channel_await(&loopback.far, &frame, NEVER));
        ck_assert_int_eq(loopback.far.cause, EPROTO);
        loopback_close(&loopback);
    }
}

TEST(frames_queue_in_order_with_their_descriptors_behind_a_full_socket)
{
    struct frame frame = {0};
    struct loopback loopback;
    struct buf big = {0};
    int ends[2];
    char byte;

    for (unsigned i = 0; big.len < 2 * MIB; i++)
        buf_printf(&big, "%64u", i);
    ck_assert_int_eq(pipe2(ends, O_NONBLOCK), 0);
    loopback_open(&loopback);
    fd_list_add(&frame.fds, ends[1]);
    channel_send(&loopback.near, 1, buf_span(&big), NULL);
    channel_send(&loopback.near, 2, span_of(""), &frame.fds);
    while (loopback.near.backlog > 0) {
        channel_read(&loopback.far);
        channel_flush(&loopback.near, clock_after(clock_now(), 1));
    }
    frame = loopback_receive(&loopback);
    ck_assert(frame.type == 1 && same(frame.body, buf_span(&big)) && frame.fds.count == 0);
    frame = loopback_receive(&loopback);
    ck_assert(frame.type == 2 && frame.fds.count == 1 && write(frame.fds.items[0], "x", 1) == 1);
    fd_list_close(&frame.fds);
    /* The pipe ends only if neither side kept a copy. */
    ck_assert_int_eq(read(ends[0], &byte, 1), 1);
    ck_assert_int_eq(read(ends[0], &byte, 1), 0);
    close(ends[0]);
    loopback_close(&loopback);
    buf_free(&big);
}
