#include "named/requests.h"

#include "policy/canonical.h"
#include "policy/field.h"
#include "policy/hosts.h"
#include "wire/proxy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void requests_welcome(struct desk *desk, struct peer *peer)
{
    const struct plan *plan = &desk->sandbox.plan;
    struct buf policy = {0};

    canonical_text(desk->settings, &policy);
    struct control_message message = {
        .type = TELL_WELCOME,
        .welcome = {CONTROL_VERSION, (uint64_t)getpid(), desk->started_at,
                    table_running(&desk->table), policy.data, desk->settings->format,
                    plan->view.workdir, desk->sandbox.temp.path, plan->environment,
                    plan->view.writable, plan->view.guarded, plan->props.overlays,
                    plan->props.lowers},
    };

    control_send(&peer->channel, &message, NULL);
    buf_free(&policy);
}

static bool start(struct desk *desk, struct peer *peer, struct control_message *message,
                  struct frame *frame, struct error *err)
{
    if (desk->stopping)
        return fail(err, "the sandbox is ending: %s", desk->stopping);
    struct entry *entry = table_start(&desk->table, message, frame_take_fd(frame, 0), err);

    if (entry)
        peer_follow(peer, entry, message->type == ASK_RUN ? PEER_OWNER : PEER_SPAWNING, 0);
    return entry != NULL;
}

static void list(const struct desk *desk, struct peer *peer, bool all)
{
    for (const struct entry *entry = desk->table.newest; entry; entry = entry->next) {
        struct control_message row = {.type = TELL_JOB,
                                      .number = entry->job.id,
                                      .pid = (uint64_t)entry->job.pid,
                                      .keeping = entry->keeping,
                                      .outcome = entry->job.outcome};

        if (!entry->recorded)
            row.outcome.status = STATUS_RUNNING;
        if (all || !entry->recorded)
            control_send(&peer->channel, &row, NULL);
    }
    peer_answer(peer, "");
}

static bool grant(struct desk *desk, struct peer *peer, const struct control_message *message,
                  struct error *err)
{
    char digest[DIGEST_SIZE], rule[HOST_TEXT_SIZE];
    struct host host;

    canonical_digest(desk->settings, digest);
    if (!desk->settings->allow_grants)
        return fail(
            err,
            "--grant: the sandbox was started without --allow-grants; start it again with that");
    if (!digest_check(digest, message->digest, err))
        return false;
    if (desk->pending_grant)
        return fail(err, "--grant: another grant is under way, which makes %s stale; try again",
                    digest);
    if (!host_parse_rule(message->text, &host, err))
        return fail(err, "--grant %.300s: %s", message->text, err->text);
    desk->pending_grant = xstrdup(host_format(&host, rule));
    channel_send(&desk->sandbox.network.channel, PROXY_GRANT, (struct span){rule, strlen(rule)},
                 NULL);
    peer->state = PEER_GRANTING;
    return true;
}

void requests_finish_grant(struct desk *desk, struct peer *asker)
{
    struct strings *answers = &desk->sandbox.answers;
    char digest[DIGEST_SIZE];
    struct error err;
    bool negated;

    if (!desk->pending_grant || (answers->count == 0 && !desk->sandbox.network.channel.ended))
        return;
    const char *objection =
        answers->count > 0 ? answers->items[0] : "failed: the sandbox's proxy has ended";
    bool ok = (!*objection || fail(&err, "--grant %s", objection)) &&
              field_set(desk->settings, option_find("allow-host", &negated), desk->pending_grant,
                        NULL, &err);

    canonical_digest(desk->settings, digest);
    if (ok)
        error_set(&err, "%s\n", digest);
    if (asker)
        (ok ? peer_answer : peer_refuse)(asker, err.text);
    strings_free(answers);
    free(desk->pending_grant);
    desk->pending_grant = NULL;
}

static bool attach(struct peer *peer, struct entry *entry, const struct control_message *message,
                   struct error *err)
{
    uint64_t end = entry->scrollback.ring.end;

    if (message->replay == REPLAY_FROM && message->number > end)
        return fail(err, "--replay from:%" PRIu64 ": the job has written only %" PRIu64 " bytes",
                    message->number, end);
    peer_follow(peer, entry, PEER_ATTACHED,
                message->replay == REPLAY_FROM ? message->number : end - MIN(end, message->number));
    return true;
}

static bool send_to(struct peer *peer, struct entry *entry, uint64_t at, struct error *err)
{
    if (!entry->keeping.open_stdin && !entry->keeping.has_pty)
        return fail(err, "--send: the job takes no input; start it with --spawn --open-stdin");
    if (at != UNLIMITED && at > entry->sent)
        return fail(err,
                    "--at %" PRIu64 ": the job has had %" PRIu64
                    " bytes, so that would leave a gap; send from there",
                    at, entry->sent);
    peer_follow(peer, entry, PEER_SENDING, at);
    return true;
}

static bool act_on_job(struct desk *desk, struct peer *peer, const struct control_message *message,
                       struct error *err)
{
    struct entry *entry = table_find(&desk->table, message->text, err);

    if (!entry)
        return false;
    if (message->type == ASK_ATTACH)
        return attach(peer, entry, message, err);
    if (message->type == ASK_SEND)
        return send_to(peer, entry, message->number, err);
    if (message->type == ASK_WAIT) {
        peer_follow(peer, entry, PEER_WAITING, 0);
        return true;
    }
    if (message->type == ASK_CLOSE_STDIN)
        fd_close(&entry->input);
    else if (message->order.kind == ORDER_RESIZE && !entry->job.has_pty)
        return fail(err, "--resize: the job has no terminal; start it with --pty");
    else if (!entry->retired)
        job_obey(&entry->job, &message->order);
    peer_answer(peer, "");
    return true;
}

/* Which message a peer may send in which state. */
static bool dispatch(struct desk *desk, struct peer *peer, struct control_message *message,
                     struct frame *frame, struct error *err)
{
    enum control_type type = message->type;

    if (peer->state == PEER_OWNER && type == ASK_ORDER) {
        if (!peer->entry->recorded)
            job_obey(&peer->entry->job, &message->order);
    } else if (peer->state == PEER_SENDING && type == ASK_INPUT) {
        peer_take_input(peer, message->bytes);
    } else if (peer->state != PEER_NEW || type < ASK_RUN || type == ASK_INPUT) {
        peer->channel.ended = peer->channel.ended || peer->state != PEER_ANSWERED;
    } else if (type == ASK_RUN || type == ASK_SPAWN) {
        return start(desk, peer, message, frame, err);
    } else if (type == ASK_LIST) {
        list(desk, peer, message->all);
    } else {
        return type == ASK_GRANT ? grant(desk, peer, message, err)
                                 : act_on_job(desk, peer, message, err);
    }
    return true;
}

void requests_handle(struct desk *desk, struct peer *peer, struct frame *frame)
{
    struct control_message message;
    struct error err;

    if (!control_decode(frame, &message))
        peer->channel.ended = true;
    else if (!dispatch(desk, peer, &message, frame, &err))
        peer_refuse(peer, err.text);
    frame_close_fds(frame);
    control_message_free(&message);
}
