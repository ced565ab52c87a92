#include "supervisor/server/requests.h"

#include "policy/canonical.h"
#include "policy/endpoint.h"
#include "policy/field.h"
#include "proto/proxy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void requests_welcome(struct desk *desk, struct session *session)
{
    const struct plan *plan = &desk->sandbox.plan;
    struct buf policy = {0};

    canonical_text(desk->policy, &policy);
    struct control_message message = {
        .type = TELL_WELCOME,
        .welcome = {CONTROL_VERSION, (uint64_t)getpid(), desk->started_at,
                    job_table_running(&desk->table), policy.data, desk->policy->format,
                    plan->view.workdir, desk->sandbox.temp.path, plan->environment,
                    plan->view.writable, plan->view.guarded, plan->props.overlays,
                    plan->props.lowers},
    };

    control_send(&session->channel, &message, NULL);
    buf_free(&policy);
}

static bool start(struct desk *desk, struct session *session, struct control_message *message,
                  struct frame *frame, struct error *err)
{
    if (desk->stopping)
        return fail(err, "the sandbox is ending: %s", desk->stopping);
    struct job_record *record =
        job_table_start(&desk->table, message, fd_list_take(&frame->fds, 0), err);

    if (record)
        session_follow(session, record, message->type == ASK_RUN ? SESSION_OWNER : SESSION_SPAWNING,
                       0);
    return record != NULL;
}

static void list(const struct desk *desk, struct session *session, bool all)
{
    for (const struct job_record *record = desk->table.newest; record; record = record->next) {
        struct control_message row = {.type = TELL_JOB,
                                      .number = record->job.id,
                                      .pid = (uint64_t)record->job.pid,
                                      .meta = record->meta,
                                      .result = record->job.result};

        if (!record->recorded)
            row.result.status = STATUS_RUNNING;
        if (all || !record->recorded)
            control_send(&session->channel, &row, NULL);
    }
    session_answer(session, "");
}

static bool grant(struct desk *desk, struct session *session, const struct control_message *message,
                  struct error *err)
{
    char digest[DIGEST_SIZE], rule[ENDPOINT_TEXT_SIZE];
    struct endpoint host;

    canonical_digest(desk->policy, digest);
    if (!desk->policy->allow_grants)
        return fail(
            err,
            "--grant: the sandbox was started without --allow-grants; start it again with that");
    if (!digest_check(digest, message->digest, err))
        return false;
    if (desk->pending_grant)
        return fail(err, "--grant: another grant is under way, which makes %s stale; try again",
                    digest);
    if (!endpoint_parse_rule(message->text, &host, err))
        return fail(err, "--grant %.300s: %s", message->text, err->text);
    desk->pending_grant = xstrdup(endpoint_format(&host, rule));
    channel_send(&desk->sandbox.proxy.channel, PROXY_GRANT, (struct span){rule, strlen(rule)},
                 NULL);
    session->state = SESSION_GRANTING;
    return true;
}

void requests_finish_grant(struct desk *desk, struct session *asker)
{
    struct strings *answers = &desk->sandbox.answers;
    char digest[DIGEST_SIZE];
    struct error err;
    bool negated;

    if (!desk->pending_grant || (answers->count == 0 && !desk->sandbox.proxy.channel.ended))
        return;
    const char *objection =
        answers->count > 0 ? answers->items[0] : "failed: the sandbox's proxy has ended";
    bool ok = (!*objection || fail(&err, "--grant %s", objection)) &&
              field_set(desk->policy, option_find("allow-host", &negated), desk->pending_grant,
                        NULL, &err);

    canonical_digest(desk->policy, digest);
    if (ok)
        error_set(&err, "%s\n", digest);
    if (asker)
        (ok ? session_answer : session_refuse)(asker, err.text);
    strings_free(answers);
    free(desk->pending_grant);
    desk->pending_grant = NULL;
}

static bool attach(struct session *session, struct job_record *record,
                   const struct control_message *message, struct error *err)
{
    uint64_t end = record->scrollback.ring.end;

    if (message->replay == REPLAY_FROM && message->number > end)
        return fail(err, "--replay from:%" PRIu64 ": the job has written only %" PRIu64 " bytes",
                    message->number, end);
    session_follow(session, record, SESSION_ATTACHED,
                   message->replay == REPLAY_FROM ? message->number
                                                  : end - MIN(end, message->number));
    return true;
}

static bool send_to(struct session *session, struct job_record *record, uint64_t at,
                    struct error *err)
{
    if (!record->meta.open_stdin && !record->meta.has_pty)
        return fail(err, "--send: the job takes no input; start it with --spawn --open-stdin");
    if (at != UNLIMITED && at > record->sent)
        return fail(err,
                    "--at %" PRIu64 ": the job has had %" PRIu64
                    " bytes, so that would leave a gap; send from there",
                    at, record->sent);
    session_follow(session, record, SESSION_SENDING, at);
    return true;
}

static bool act_on_job(struct desk *desk, struct session *session,
                       const struct control_message *message, struct error *err)
{
    struct job_record *record = job_table_find(&desk->table, message->text, err);

    if (!record)
        return false;
    if (message->type == ASK_ATTACH)
        return attach(session, record, message, err);
    if (message->type == ASK_SEND)
        return send_to(session, record, message->number, err);
    if (message->type == ASK_WAIT) {
        session_follow(session, record, SESSION_WAITING, 0);
        return true;
    }
    if (message->type == ASK_CLOSE_STDIN)
        fd_close(&record->input);
    else if (message->order.kind == ORDER_RESIZE && !record->job.has_pty)
        return fail(err, "--resize: the job has no terminal; start it with --pty");
    else if (!record->retired)
        job_obey(&record->job, &message->order);
    session_answer(session, "");
    return true;
}

/* Which message a peer may send in which state. */
static bool dispatch(struct desk *desk, struct session *session, struct control_message *message,
                     struct frame *frame, struct error *err)
{
    enum control_type type = message->type;

    if (session->state == SESSION_OWNER && type == ASK_ORDER) {
        if (!session->record->recorded)
            job_obey(&session->record->job, &message->order);
    } else if (session->state == SESSION_SENDING && type == ASK_INPUT) {
        session_take_input(session, message->bytes);
    } else if (session->state != SESSION_NEW || type < ASK_RUN || type == ASK_INPUT) {
        session->channel.ended = session->channel.ended || session->state != SESSION_ANSWERED;
    } else if (type == ASK_RUN || type == ASK_SPAWN) {
        return start(desk, session, message, frame, err);
    } else if (type == ASK_LIST) {
        list(desk, session, message->all);
    } else {
        return type == ASK_GRANT ? grant(desk, session, message, err)
                                 : act_on_job(desk, session, message, err);
    }
    return true;
}

void requests_handle(struct desk *desk, struct session *session, struct frame *frame)
{
    struct control_message message;
    struct error err;

    if (!control_decode(frame, &message))
        session->channel.ended = true;
    else if (!dispatch(desk, session, &message, frame, &err))
        session_refuse(session, err.text);
    fd_list_close(&frame->fds);
    control_message_free(&message);
}
