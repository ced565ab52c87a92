#include "supervisor/server/session.h"

#include "base/alloc.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

/* What may wait for one client. Past it an owner's job is held, and anybody else falls behind. */
#define BACKLOG_MOST (256 * KIB)
#define CHUNK (64 * KIB)

static void tell(struct session *session, enum control_type type, const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);

    control_send(&session->channel, &(struct control_message){.type = type, .text = copy}, NULL);
    session->state = SESSION_ANSWERED;
}

void session_answer(struct session *session, const char *text)
{
    tell(session, TELL_DONE, text);
}

void session_refuse(struct session *session, const char *why)
{
    tell(session, TELL_REFUSED, why);
}

void session_follow(struct session *session, struct job_record *record, enum session_state state,
                    uint64_t offset)
{
    session->record = record;
    session->state = state;
    session->offset = offset;
    session->last = UNLIMITED;
    LIST_INSERT_HEAD(&record->followers, session, follower);
    if (state == SESSION_ATTACHED || state == SESSION_WAITING)
        control_send(
            &session->channel,
            &(struct control_message){.type = TELL_BEGIN, .number = offset, .meta = record->meta},
            NULL);
}

static void send_output(struct session *session, enum stream stream, struct span bytes)
{
    for (size_t at = 0; at < bytes.len; at += 2 * CHUNK)
        control_send(
            &session->channel,
            &(struct control_message){.type = TELL_OUTPUT,
                                      .stream = stream,
                                      .bytes = {bytes.data + at, MIN(bytes.len - at, 2 * CHUNK)}},
            NULL);
    session->offset += bytes.len;
    session->told[stream] += bytes.len;
}

static void send_gap(struct session *session, enum stream stream, uint64_t len)
{
    if (len > 0)
        control_send(&session->channel,
                     &(struct control_message){.type = TELL_GAP, .stream = stream, .number = len},
                     NULL);
    session->offset += len;
    session->told[stream] += len;
}

static bool has_room(const struct session *session)
{
    return session->channel.backlog < BACKLOG_MOST;
}

/* Whether it gets each byte as it is read. The others are served from the record. */
static bool is_live(const struct session *session)
{
    const struct job_record *record = session->record;

    if (record->job.state == JOB_DONE)
        return false;
    if (session->state == SESSION_ATTACHED)
        return session->offset == record->scrollback.ring.end && has_room(session);
    return session->state == SESSION_OWNER && !record->meta.ends_only;
}

static void add_output(void *context, enum stream stream, struct span bytes)
{
    struct job_record *record = context;
    struct session *session;

    LIST_FOREACH (session, &record->followers, follower)
        if (is_live(session))
            send_output(session, stream, bytes);
    scrollback_add(&record->scrollback, stream, bytes);
    if (!record->has_result)
        captures_add(&record->captures, stream, bytes);
}

static uint64_t tail_needed(void *context, enum stream stream)
{
    const struct job_record *record = context;
    const struct ring *scrollback = &record->scrollback.ring;
    const struct session *session;

    LIST_FOREACH (session, &record->followers, follower)
        if (session->state == SESSION_ATTACHED || is_live(session))
            return UNLIMITED;
    if (record->has_result || scrollback->bytes.len < scrollback->limit)
        return UNLIMITED;
    return MAX(captures_tail_needed(&record->captures, stream), scrollback->limit);
}

static void skip_output(void *context, enum stream stream, uint64_t len)
{
    struct job_record *record = context;

    /* The scrollback is full, and the tail that is read next overwrites all of it. */
    record->scrollback.ring.end += len;
    capture_skip(&record->captures.streams[stream], len);
}

const struct output_sink session_sink = {
    .add = add_output, .tail_needed = tail_needed, .skip = skip_output};

static void catch_up(struct session *session)
{
    const struct scrollback *scrollback = &session->record->scrollback;
    uint64_t end = MIN(scrollback->ring.end, session->last);

    while (session->offset < end && has_room(session)) {
        enum stream stream = STREAM_OUT;

        if (session->offset < ring_start(&scrollback->ring)) {
            send_gap(session, stream, MIN(ring_start(&scrollback->ring), end) - session->offset);
        } else {
            struct span bytes = scrollback_at(scrollback, session->offset,
                                              (size_t)MIN(CHUNK, end - session->offset), &stream);

            send_output(session, stream, bytes);
        }
    }
}

/* Brings the client's captures up to date with the record's: the head, a gap, and the tail. */
static void send_captures(struct session *session)
{
    for (enum stream stream = STREAM_OUT; stream < STREAMS; stream++) {
        const struct capture *capture = &session->record->captures.streams[stream];
        size_t at = (size_t)MIN(session->told[stream], capture->head.len);
        AUTO_BUF struct buf tail = {0};

        send_output(session, stream,
                    (struct span){buf_text(&capture->head) + at, capture->head.len - at});
        uint64_t untold = capture->total - session->told[stream];

        capture_last(capture, (size_t)MIN(untold, capture->tail.bytes.len), &tail);
        send_gap(session, stream, untold - tail.len);
        send_output(session, stream, buf_span(&tail));
    }
}

static void send_result(struct session *session)
{
    control_send(
        &session->channel,
        &(struct control_message){.type = TELL_RESULT, .result = session->record->job.result},
        NULL);
    session->state = SESSION_ANSWERED;
}

static void serve_follower(struct session *session, bool may_conclude)
{
    struct job_record *record = session->record;
    bool ends_only = session->state == SESSION_OWNER && record->meta.ends_only;

    if (ends_only && session->channel.backlog == 0)
        send_captures(session);
    /* What the job left running may write on for ever, so its output ends here. */
    if (record->has_result)
        session->last = MIN(session->last, record->scrollback.ring.end);
    if (session->state == SESSION_ATTACHED)
        catch_up(session);
    if (record->has_result && may_conclude &&
        (session->state != SESSION_ATTACHED || session->offset >= session->last)) {
        if (session->state == SESSION_WAITING || ends_only)
            send_captures(session);
        send_result(session);
    } else if (record->job.memory != session->told_memory && session->channel.backlog == 0) {
        session->told_memory = record->job.memory;
        control_send(&session->channel,
                     &(struct control_message){.type = TELL_MEMORY, .number = session->told_memory},
                     NULL);
    }
}

static void serve_spawner(struct session *session)
{
    const struct job *job = &session->record->job;
    char id[32];

    snprintf(id, sizeof(id), "%" PRIu64 "\n", job->id);
    if (job->pid)
        session_answer(session, id);
    else if (job->state == JOB_DONE)
        send_result(session);
}

void session_take_input(struct session *session, struct span bytes)
{
    if (bytes.len == 0)
        session_answer(session, "");
    buf_add(&session->unsent, bytes.data, bytes.len);
}

/* Bytes before the job's own count were delivered by an earlier try, and are passed over. */
static void serve_sender(struct session *session)
{
    struct job_record *record = session->record;
    bool placed = session->offset != UNLIMITED;
    size_t done = placed ? (size_t)MIN(record->sent - session->offset, session->unsent.len) : 0;

    if (done < session->unsent.len) {
        ssize_t len = write(record->input, session->unsent.data + done, session->unsent.len - done);

        if (len < 0 && !fd_should_retry())
            session_refuse(session, record->has_result
                                        ? "the job has ended, and takes no more input"
                                        : "the job's input is closed");
        record->sent += (size_t)MAX(len, 0);
        done += (size_t)MAX(len, 0);
    }
    buf_drop(&session->unsent, done);
    session->offset += placed ? done : 0;
}

void session_serve(struct session *session, bool may_conclude)
{
    if (session->state == SESSION_OWNER || session->state == SESSION_ATTACHED ||
        session->state == SESSION_WAITING)
        serve_follower(session, may_conclude);
    else if (session->state == SESSION_SPAWNING)
        serve_spawner(session);
    else if (session->state == SESSION_SENDING)
        serve_sender(session);
}

bool session_is_listened_to(const struct session *session)
{
    return session->state != SESSION_SENDING || session->unsent.len == 0;
}

void session_watch(struct session *session, struct loop *loop)
{
    channel_watch(&session->channel, loop, session_is_listened_to(session));
    if (session->state == SESSION_OWNER)
        session->record->job.held = !has_room(session);
    if (session_is_listened_to(session))
        return;
    loop_watch(loop, session->channel.fd, 0);
    loop_watch(loop, session->record->input, POLLOUT);
    if (session->record->input < 0)
        loop_wake_at(loop, 0);
}

bool session_is_gone(const struct session *session, const struct loop *loop)
{
    return session->channel.ended || loop_ready(loop, session->channel.fd, 0) ||
           (session->state == SESSION_ANSWERED && session->channel.backlog == 0);
}

void session_free(struct session *session)
{
    if (session->state == SESSION_OWNER && session->record->job.state != JOB_DONE) {
        job_obey(&session->record->job, &(struct order){.kind = ORDER_CANCEL, .number = SIGKILL});
        job_kill(&session->record->job, STATUS_CANCELLED, 0);
    }
    if (session->record)
        LIST_REMOVE(session, follower);
    LIST_REMOVE(session, link);
    channel_close(&session->channel);
    buf_free(&session->unsent);
    free(session);
}
