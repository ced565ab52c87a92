#include "named/peer.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* What may wait for one client. Past it an owner's job is held, and anybody else falls behind. */
#define BACKLOG_MOST (256 * KIB)
#define CHUNK (64 * KIB)

static void tell(struct peer *peer, enum control_type type, const char *text)
{
    char *copy = xstrdup(text);

    control_send(&peer->channel, &(struct control_message){.type = type, .text = copy}, NULL);
    peer->state = PEER_ANSWERED;
    free(copy);
}

void peer_answer(struct peer *peer, const char *text)
{
    tell(peer, TELL_DONE, text);
}

void peer_refuse(struct peer *peer, const char *why)
{
    tell(peer, TELL_REFUSED, why);
}

void peer_follow(struct peer *peer, struct entry *entry, enum peer_state state, uint64_t offset)
{
    peer->entry = entry;
    peer->state = state;
    peer->offset = offset;
    peer->last = UNLIMITED;
    entry->clients++;
    if (state == PEER_ATTACHED || state == PEER_WAITING)
        control_send(&peer->channel,
                     &(struct control_message){
                         .type = TELL_BEGIN, .number = offset, .keeping = entry->keeping},
                     NULL);
}

static void send_output(struct peer *peer, enum stream stream, struct span bytes)
{
    for (size_t at = 0; at < bytes.len; at += 2 * CHUNK)
        control_send(
            &peer->channel,
            &(struct control_message){.type = TELL_OUTPUT,
                                      .stream = stream,
                                      .bytes = {bytes.data + at, MIN(bytes.len - at, 2 * CHUNK)}},
            NULL);
    peer->offset += bytes.len;
}

static void send_gap(struct peer *peer, enum stream stream, uint64_t len)
{
    if (len > 0)
        control_send(&peer->channel,
                     &(struct control_message){.type = TELL_GAP, .stream = stream, .number = len},
                     NULL);
    peer->offset += len;
}

static bool has_room(const struct peer *peer)
{
    return peer->channel.backlog < BACKLOG_MOST;
}

void peer_offer(struct peer *peer, const struct entry *entry, enum stream stream, struct span bytes)
{
    if (peer->entry != entry || entry->job.state == JOB_DONE)
        return;
    if (peer->state == PEER_OWNER || (peer->state == PEER_ATTACHED &&
                                      peer->offset == entry->scrollback.ring.end && has_room(peer)))
        send_output(peer, stream, bytes);
}

static void catch_up(struct peer *peer)
{
    const struct scrollback *scrollback = &peer->entry->scrollback;
    uint64_t end = MIN(scrollback->ring.end, peer->last);

    while (peer->offset < end && has_room(peer)) {
        enum stream stream = STREAM_OUT;

        if (peer->offset < ring_start(&scrollback->ring)) {
            send_gap(peer, stream, MIN(ring_start(&scrollback->ring), end) - peer->offset);
        } else {
            struct span bytes = scrollback_at(scrollback, peer->offset,
                                              (size_t)MIN(CHUNK, end - peer->offset), &stream);

            send_output(peer, stream, bytes);
        }
    }
}

static void send_record(struct peer *peer)
{
    for (enum stream stream = STREAM_OUT; stream < STREAMS; stream++) {
        const struct capture *capture = &peer->entry->record.captures[stream];
        struct buf tail = {0};

        ring_copy(&capture->tail, 0, &tail);
        send_output(peer, stream, buf_span(&capture->head));
        send_gap(peer, stream, capture_gap(capture));
        send_output(peer, stream, buf_span(&tail));
        buf_free(&tail);
    }
}

static void send_outcome(struct peer *peer)
{
    control_send(
        &peer->channel,
        &(struct control_message){.type = TELL_OUTCOME, .outcome = peer->entry->job.outcome}, NULL);
    peer->state = PEER_ANSWERED;
}

static void serve_follower(struct peer *peer, bool may_conclude)
{
    struct entry *entry = peer->entry;

    /* Leftovers may write on for ever. */
    if (entry->recorded)
        peer->last = MIN(peer->last, entry->scrollback.ring.end);
    if (peer->state == PEER_ATTACHED)
        catch_up(peer);
    if (entry->recorded && may_conclude &&
        (peer->state != PEER_ATTACHED || peer->offset >= peer->last)) {
        if (peer->state == PEER_WAITING)
            send_record(peer);
        send_outcome(peer);
    } else if (entry->job.memory != peer->told_memory && peer->channel.backlog == 0) {
        peer->told_memory = entry->job.memory;
        control_send(&peer->channel,
                     &(struct control_message){.type = TELL_MEMORY, .number = peer->told_memory},
                     NULL);
    }
}

static void serve_spawner(struct peer *peer)
{
    const struct job *job = &peer->entry->job;
    char id[32];

    snprintf(id, sizeof(id), "%" PRIu64 "\n", job->id);
    if (job->pid)
        peer_answer(peer, id);
    else if (job->state == JOB_DONE)
        send_outcome(peer);
}

void peer_take_input(struct peer *peer, struct span bytes)
{
    if (bytes.len == 0)
        peer_answer(peer, "");
    buf_add(&peer->unsent, bytes.data, bytes.len);
}

/* Bytes before the job's own count were delivered by an earlier try, and are passed over. */
static void serve_sender(struct peer *peer)
{
    struct entry *entry = peer->entry;
    bool placed = peer->offset != UNLIMITED;
    size_t done = placed ? (size_t)MIN(entry->sent - peer->offset, peer->unsent.len) : 0;

    if (done < peer->unsent.len) {
        ssize_t len = write(entry->input, peer->unsent.data + done, peer->unsent.len - done);

        if (len < 0 && !fd_should_retry())
            peer_refuse(peer, entry->recorded ? "the job has ended, and takes no more input"
                                              : "the job's input is closed");
        entry->sent += (size_t)MAX(len, 0);
        done += (size_t)MAX(len, 0);
    }
    buf_drop(&peer->unsent, done);
    peer->offset += placed ? done : 0;
}

void peer_serve(struct peer *peer, bool may_conclude)
{
    if (peer->state == PEER_OWNER || peer->state == PEER_ATTACHED || peer->state == PEER_WAITING)
        serve_follower(peer, may_conclude);
    else if (peer->state == PEER_SPAWNING)
        serve_spawner(peer);
    else if (peer->state == PEER_SENDING)
        serve_sender(peer);
}

bool peer_is_listened_to(const struct peer *peer)
{
    return peer->state != PEER_SENDING || peer->unsent.len == 0;
}

void peer_watch(struct peer *peer, struct loop *loop)
{
    channel_watch(&peer->channel, loop, peer_is_listened_to(peer));
    if (peer->state == PEER_OWNER)
        peer->entry->job.held = !has_room(peer);
    if (peer_is_listened_to(peer))
        return;
    loop_watch(loop, peer->channel.fd, 0);
    loop_watch(loop, peer->entry->input, POLLOUT);
    if (peer->entry->input < 0)
        loop_wake_at(loop, 0);
}

bool peer_is_gone(const struct peer *peer, const struct loop *loop)
{
    return peer->channel.ended || loop_ready(loop, peer->channel.fd, 0) ||
           (peer->state == PEER_ANSWERED && peer->channel.backlog == 0);
}

void peer_free(struct peer *peer)
{
    if (peer->state == PEER_OWNER && peer->entry->job.state != JOB_DONE) {
        job_obey(&peer->entry->job, &(struct order){.kind = ORDER_CANCEL, .number = SIGKILL});
        job_kill(&peer->entry->job, STATUS_CANCELLED, 0);
    }
    if (peer->entry)
        peer->entry->clients--;
    channel_close(&peer->channel);
    buf_free(&peer->unsent);
    free(peer);
}
