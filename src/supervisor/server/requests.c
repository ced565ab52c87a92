#include "supervisor/server/requests.h"

#include "base/alloc.h"
#include "policy/canonical.h"
#include "policy/endpoint.h"
#include "policy/field.h"
#include "supervisor/proxy_child.h"

#include <inttypes.h>
#include <unistd.h>

struct request {
    struct named_sandbox *named;
    struct session *session;
    struct control_message *message;
    struct fd_list *fds;
    struct job_record *record; /* of the job that it is about, if any */
};

bool requests_welcome(const struct named_sandbox *named, struct session *session, struct error *err)
{
    const struct plan *plan = sandbox_plan(named->sandbox);
    AUTO_FREE char *temp = xstrdup(sandbox_temp_path(named->sandbox));
    AUTO_BUF struct buf policy = {0};

    given_text(named->policy, &policy);
    const struct welcome welcome = {.version = CONTROL_VERSION,
                                    .pid = (uint64_t)getpid(),
                                    .started_at = named->started_at,
                                    .running_jobs = sandbox_running_jobs(named->sandbox),
                                    .policy = policy.data,
                                    .format = named->policy->format,
                                    .workdir = plan->view.workdir,
                                    .temp = temp,
                                    .project = plan->view.project,
                                    .environment = plan->environment,
                                    .writable = plan->view.writable,
                                    .guarded = plan->view.guarded,
                                    .overlays = plan->overlays,
                                    .lowers = plan->lowers};
    struct control_message message = {.type = TELL_WELCOME, .welcome = welcome};

    if (!control_fits(&message))
        return fail(err, "the sandbox's settings and variables are over 8M; start it with fewer");
    if (session)
        control_send(&session->channel, &message, NULL);
    return true;
}

static bool start(const struct request *request, struct error *err)
{
    const char *stopping = sandbox_stopping(request->named->sandbox);

    if (stopping)
        return fail(err, "the sandbox is ending: %s", stopping);
    struct job_record *record = job_table_start(&request->named->table, request->message,
                                                fd_list_take(request->fds, 0), session_sink, err);

    if (!record)
        return false;
    session_follow(request->session, record,
                   request->message->type == ASK_RUN ? SESSION_OWNER : SESSION_SPAWNING, 0);
    return true;
}

static bool list(const struct request *request, struct error *err)
{
    const struct job_record *record;

    (void)err;
    LIST_FOREACH (record, &request->named->table.records, link) {
        struct control_message row = {.type = TELL_JOB,
                                      .number = record->job.id,
                                      .pid = (uint64_t)record->job.pid,
                                      .meta = record->meta,
                                      .result = record->job.result};

        if (!record->has_result)
            row.result.status = STATUS_RUNNING;
        if (request->message->all || !record->has_result)
            control_send(&request->session->channel, &row, NULL);
    }
    session_answer(request->session, "");
    return true;
}

static bool grant(const struct request *request, struct error *err)
{
    struct named_sandbox *named = request->named;
    char digest[DIGEST_SIZE], rule[ENDPOINT_TEXT_SIZE];
    struct endpoint endpoint;

    canonical_digest(named->policy, digest);
    if (!named->policy->allow_grants)
        return fail(
            err,
            "--grant: the sandbox was started without --allow-grants; start it again with that");
    if (!digest_check(digest, request->message->digest, err))
        return false;
    if (named->pending_grant)
        return fail(err, "--grant: another grant is under way, which makes %s stale; try again",
                    digest);
    if (!endpoint_parse_rule(request->message->text, &endpoint, err))
        return fail(err, "--grant %.300s: %s", request->message->text, err->text);
    named->pending_grant = xstrdup(endpoint_format(&endpoint, rule));
    proxy_child_grant(sandbox_proxy(named->sandbox), rule);
    request->session->state = SESSION_GRANTING;
    return true;
}

void requests_finish_grant(struct named_sandbox *named, struct session *asker)
{
    const struct proxy_child *proxy = sandbox_proxy(named->sandbox);
    char digest[DIGEST_SIZE];
    struct error answer;
    bool negated;

    if (!named->pending_grant || proxy->grant == GRANT_PENDING)
        return;
    if (proxy->grant == GRANT_DONE)
        field_set(named->policy, option_find("allow-host", &negated), named->pending_grant, NULL,
                  &answer);
    policy_drop_repeats(named->policy);
    free_pointer(&named->pending_grant);
    if (asker && proxy->grant == GRANT_DONE) {
        canonical_digest(named->policy, digest);
        error_set(&answer, "%s\n", digest);
        session_answer(asker, answer.text);
    } else if (asker) {
        error_set(&answer, "--grant %s", proxy->grant_error.text);
        session_refuse(asker, answer.text);
    }
}

static bool attach(const struct request *request, struct error *err)
{
    uint64_t end = request->record->scrollback.ring.end, offset = request->message->number;

    if (request->message->replay == REPLAY_LAST)
        offset = end - MIN(end, offset);
    if (offset > end)
        return fail(err, "--replay from:%" PRIu64 ": the job has written only %" PRIu64 " bytes",
                    offset, end);
    session_follow(request->session, request->record, SESSION_ATTACHED, offset);
    return true;
}

static bool wait_for(const struct request *request, struct error *err)
{
    (void)err;
    session_follow(request->session, request->record, SESSION_WAITING, 0);
    return true;
}

static bool send_to(const struct request *request, struct error *err)
{
    struct job_record *record = request->record;
    uint64_t at = request->message->number;

    if (!record->meta.open_stdin && !record->meta.has_pty)
        return fail(err, "--send: the job takes no input; start it with --spawn --open-stdin");
    if (at != UNLIMITED && at > record->sent)
        return fail(err,
                    "--at %" PRIu64 ": the job has had %" PRIu64
                    " bytes, so that would leave a gap; send from there",
                    at, record->sent);
    session_follow(request->session, record, SESSION_SENDING, at);
    return true;
}

static bool close_stdin(const struct request *request, struct error *err)
{
    (void)err;
    fd_close(&request->record->input);
    session_answer(request->session, "");
    return true;
}

static bool order(const struct request *request, struct error *err)
{
    if (request->message->order.kind == ORDER_RESIZE && !request->record->job.has_pty)
        return fail(err, "--resize: the job has no terminal; start it with --pty");
    if (!request->record->end_serial)
        job_obey(&request->record->job, &request->message->order);
    session_answer(request->session, "");
    return true;
}

static bool order_own(const struct request *request, struct error *err)
{
    (void)err;
    if (!request->record->has_result)
        job_obey(&request->record->job, &request->message->order);
    return true;
}

static bool take_input(const struct request *request, struct error *err)
{
    (void)err;
    session_take_input(request->session, request->message->bytes);
    return true;
}

/* All that a client may ask, and in which state of its session. */
static const struct handler {
    enum session_state state;
    enum control_type type;
    bool names_job;
    bool (*handle)(const struct request *request, struct error *err);
} handlers[] = {
    {SESSION_NEW, ASK_RUN, false, start},
    {SESSION_NEW, ASK_SPAWN, false, start},
    {SESSION_NEW, ASK_LIST, false, list},
    {SESSION_NEW, ASK_GRANT, false, grant},
    {SESSION_NEW, ASK_ATTACH, true, attach},
    {SESSION_NEW, ASK_WAIT, true, wait_for},
    {SESSION_NEW, ASK_SEND, true, send_to},
    {SESSION_NEW, ASK_CLOSE_STDIN, true, close_stdin},
    {SESSION_NEW, ASK_ORDER, true, order},
    {SESSION_OWNER, ASK_ORDER, false, order_own},
    {SESSION_SENDING, ASK_INPUT, false, take_input},
};

void requests_handle(struct named_sandbox *named, struct session *session, struct frame *frame)
{
    AUTO(control_message_free) struct control_message message = {0};
    AUTO_FD_LIST struct fd_list fds = frame->fds;
    struct request request = {named, session, &message, &fds, session->record};
    bool whole = control_decode(frame, &message);
    struct error err;

    for (const struct handler *each = handlers; whole && each < handlers + COUNT(handlers);
         each++) {
        if (each->state != session->state || each->type != message.type)
            continue;
        if (each->names_job)
            request.record = job_table_find(&named->table, message.text, &err);
        if ((each->names_job && !request.record) || !each->handle(&request, &err))
            session_refuse(session, err.text);
        return;
    }
    /* Anything else is nonsense, unless it was sent before the client had its answer. */
    if (!whole || session->state != SESSION_ANSWERED)
        session->channel.ended = true;
}
