#include "supervisor/server/server.h"

#include "base/alloc.h"
#include "base/signals.h"
#include "supervisor/server/peercred.h"
#include "supervisor/server/requests.h"
#include "supervisor/server/statedir.h"
#include "supervisor/server/title.h"

#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#define CLIENTS_MOST 1024
#define LAST_WORDS_MS 1000
#define ACCEPT_REST_MS 50
#define CLAIM_CHECK_MS 1000

struct server {
    struct named_sandbox named;
    struct statedir state;
    struct claim claim;
    int starter; /* the socket to the client that waits for the start */
    uint64_t check_claim_at;
    int signals;
    uint64_t accept_at; /* after running out of descriptors */
    struct sessions sessions;
    size_t session_count;
};

static void accept_one(struct server *server, uint64_t now)
{
    /* cppcheck-suppress nullPointer ; accept4 takes NULL */
    int fd = accept4(server->claim.listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

    if (fd < 0 && !fd_should_retry())
        server->accept_at = clock_after(now, ACCEPT_REST_MS);
    if (fd < 0)
        return;
    struct session *session = xcalloc(1, sizeof(*session));
    struct error err;

    channel_init(&session->channel, fd);
    LIST_INSERT_HEAD(&server->sessions, session, link);
    server->session_count++;
    if (!peercred_is_trusted(fd))
        session_refuse(
            session,
            "a named sandbox serves only its own user, from outside any sandbox or container");
    else if (server->session_count > CLIENTS_MOST)
        session_refuse(session,
                       "the sandbox has 1024 clients, which is the limit; wait for some to leave");
    else if (!requests_welcome(&server->named, session, &err))
        session_refuse(session, err.text);
}

static void serve_sessions(struct server *server, const struct loop *loop)
{
    bool may_conclude = !sandbox_stopping(server->named.sandbox);
    struct session *session, *next;
    struct frame frame;

    LIST_FOREACH (session, &server->sessions, link)
        if (session->state == SESSION_GRANTING)
            break;
    requests_finish_grant(&server->named, session);
    LIST_FOREACH_SAFE (session, &server->sessions, link, next) {
        channel_step(&session->channel, loop);
        session_serve(session, may_conclude);
        while (session_is_listened_to(session) && channel_next(&session->channel, &frame)) {
            requests_handle(&server->named, session, &frame);
            session_serve(session, may_conclude);
        }
        if (session_is_gone(session, loop)) {
            server->session_count--;
            session_free(session);
        }
    }
}

static void watch(void *context, struct loop *loop)
{
    struct server *server = context;
    struct job_record *record;
    struct session *session;

    /* A job is held only while its owner says so. */
    LIST_FOREACH (record, &server->named.table.records, link)
        record->job.held = false;
    LIST_FOREACH (session, &server->sessions, link)
        session_watch(session, loop);
    loop_watch(loop, server->signals, POLLIN);
    loop_wake_at(loop, server->check_claim_at);
    if (loop->now >= server->accept_at)
        loop_watch(loop, server->claim.listener, POLLIN);
    else
        loop_wake_at(loop, server->accept_at);
}

static void step(void *context, const struct loop *loop)
{
    struct server *server = context;

    if (loop_ready(loop, server->signals, POLLIN) && signals_next(server->signals))
        sandbox_stop(server->named.sandbox, "it was stopped");
    /* A sandbox that nobody can list or use must not run on. */
    if (loop->now >= server->check_claim_at) {
        server->check_claim_at = clock_after(loop->now, CLAIM_CHECK_MS);
        if (!claim_stands(&server->claim))
            sandbox_stop(server->named.sandbox, "its socket in the state directory was removed");
    }
    job_table_tidy(&server->named.table);
    serve_sessions(server, loop);
    if (loop_ready(loop, server->claim.listener, POLLIN))
        accept_one(server, loop->now);
}

/* This comes last, so that a client which learns of the end finds the name free and no file left.
 */
static void send_last_results(struct server *server)
{
    uint64_t deadline = clock_after(clock_now(), LAST_WORDS_MS);
    struct session *session, *next;

    LIST_FOREACH_SAFE (session, &server->sessions, link, next) {
        do
            session_serve(session, true);
        while (session->channel.backlog > 0 && channel_flush(&session->channel, deadline));
        session_free(session);
    }
}

/* Leaves the caller's session, and takes the sandbox's name. */
static bool become_server(struct server *server, const struct caller *caller, int starter,
                          struct error *err)
{
    AUTO_FREE char *temp_base = caller_temp_base(caller);

    signals_reset();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (setsid() < 0 || !fd_detach(&starter, 1))
        return fail_errno(err, "cannot leave the caller's session");
    server->signals = signals_open((const int[]){SIGTERM, SIGINT, SIGHUP, 0});
    if (server->signals < 0)
        return fail_errno(err, "cannot leave the caller's session");
    if (!statedir_open(&server->state, caller, true, err))
        return false;
    return statedir_claim(&server->state, server->named.policy->call.subject, temp_base,
                          &server->claim, err);
}

/* The last steps of the start. The sandbox's own processes are there, and keep their names. */
static bool settle_in(const struct server *server, struct error *err)
{
    /* Staying in the caller's directory would keep its file system from being unmounted. */
    if (chdir("/") < 0)
        return fail_errno(err, "cannot leave the working directory");
    if (!title_take(&server->state, server->named.policy->call.subject))
        return fail_errno(err, "cannot name the supervisor's process");
    return requests_welcome(&server->named, NULL, err);
}

/* False if the starter has gone: then nobody knows that the sandbox is there. */
static bool tell_starter(int fd, enum control_type type, char *text)
{
    struct channel starter;
    bool present = !fd_wait(fd, POLLIN, 0);

    channel_init(&starter, fd);
    control_send(&starter, &(struct control_message){.type = type, .text = text}, NULL);
    channel_close(&starter);
    return present;
}

static _Noreturn void refuse(struct server *server, char *why)
{
    if (server->claim.path[0])
        statedir_release(&server->state, server->named.policy->call.subject, &server->claim);
    tell_starter(server->starter, TELL_REFUSED, why);
    _exit(EXIT_OWN_FAILURE);
}

/* The start has stalled, or memory has run out. */
static void give_up_starting(void *server)
{
    refuse(server, (char *)undo_take_reason());
}

static struct sandbox *start(struct server *server, const struct caller *caller)
{
    AUTO(undo_remove) struct undo undo = {0};
    struct error err, unused;

    undo_add(&undo, give_up_starting, server);
    if (!become_server(server, caller, server->starter, &err))
        refuse(server, err.text);

    struct sandbox *sandbox = sandbox_start(server->named.policy, caller, server->starter, &err);

    if (!sandbox)
        refuse(server, err.text);
    server->named.sandbox = server->named.table.sandbox = sandbox;
    if (!settle_in(server, &err)) {
        sandbox_end(sandbox, &unused);
        refuse(server, err.text);
    }
    return sandbox;
}

void server_main(struct policy *policy, const struct caller *caller, int starter)
{
    struct server server = {.named = {.policy = policy, .started_at = clock_date()},
                            .starter = starter};
    struct error unused;

    undo_forget_all();

    struct sandbox *sandbox = start(&server, caller);

    if (tell_starter(starter, TELL_DONE, NULL)) {
        fd_raise_limit();
        sandbox_run(sandbox, &(struct sandbox_owner){&server, watch, step});
    }
    sandbox_end(sandbox, &unused);
    statedir_release(&server.state, policy->call.subject, &server.claim);
    send_last_results(&server);
    job_table_free(&server.named.table);
    _exit(0);
}
