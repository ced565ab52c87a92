#include "supervisor/server/server.h"

#include "base/signals.h"
#include "supervisor/server/peercred.h"
#include "supervisor/server/requests.h"
#include "supervisor/server/statedir.h"
#include "supervisor/start.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define CLIENTS_MOST 1024
#define READ_SIZE (128 * KIB)
#define STOP_GRACE_MOST_MS 5000
#define LAST_WORDS_MS 1000
#define ACCEPT_REST_MS 50

struct server {
    struct desk desk;
    struct statedir state;
    int listener, signals;
    uint64_t accept_at; /* after running out of descriptors */
    struct session *sessions;
    size_t session_count;
    uint64_t ends_at; /* of its lifetime; once it is stopping, of the grace */
    char buffer[READ_SIZE];
};

static void accept_one(struct server *server, uint64_t now)
{
    /* cppcheck-suppress nullPointer ; accept4 takes NULL */
    int fd = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

    if (fd < 0 && !fd_should_retry())
        server->accept_at = clock_after(now, ACCEPT_REST_MS);
    if (fd < 0)
        return;
    struct session *session = xcalloc(1, sizeof(*session));

    channel_init(&session->channel, fd);
    session->next = server->sessions;
    server->sessions = session;
    server->session_count++;
    if (!peercred_pid(fd))
        session_refuse(
            session,
            "a named sandbox serves only its own user, from outside any sandbox or container");
    else if (server->session_count > CLIENTS_MOST)
        session_refuse(session,
                       "the sandbox has 1024 clients, which is the limit; wait for some to leave");
    else
        requests_welcome(&server->desk, session);
}

static void take_output(struct server *server, const struct loop *loop)
{
    for (struct job_record *record = server->desk.table.newest; record; record = record->next) {
        for (enum stream stream = STREAM_OUT; !record->retired && stream < STREAMS; stream++) {
            if (!job_has_output(&record->job, stream, loop))
                continue;
            struct span bytes = job_read(&record->job, stream, server->buffer, READ_SIZE);

            for (struct session *session = server->sessions; record->clients > 0 && session;
                 session = session->next)
                session_offer(session, record, stream, bytes);
            job_table_add_output(record, stream, bytes);
        }
    }
}

static void serve_sessions(struct server *server, const struct loop *loop)
{
    struct session *granter = server->sessions;
    struct frame frame;

    while (granter && granter->state != SESSION_GRANTING)
        granter = granter->next;
    requests_finish_grant(&server->desk, granter);
    for (struct session **link = &server->sessions, *session; (session = *link);) {
        channel_step(&session->channel, loop);
        session_serve(session, !server->desk.stopping);
        while (session_is_listened_to(session) && channel_next(&session->channel, &frame)) {
            requests_handle(&server->desk, session, &frame);
            session_serve(session, !server->desk.stopping);
        }
        if (session_is_gone(session, loop)) {
            *link = session->next;
            server->session_count--;
            session_free(session);
        } else {
            link = &session->next;
        }
    }
}

static void begin_stop(struct server *server, const char *why)
{
    struct desk *desk = &server->desk;

    desk->stopping = why;
    server->ends_at = clock_after(clock_now(), MIN(desk->policy->kill_after, STOP_GRACE_MOST_MS));
    for (struct job *job = desk->sandbox.jobs; job; job = job->next) {
        if (job->state != JOB_DONE && !job->result.error)
            job->result.error = xasprintf("the sandbox has ended: %s", why);
        job_obey(job, &(struct order){.kind = job->state == JOB_DONE ? ORDER_SIGNAL : ORDER_CANCEL,
                                      .number = SIGTERM});
    }
}

static void consider_stopping(struct server *server, const struct loop *loop)
{
    struct sandbox *sandbox = &server->desk.sandbox;
    bool signalled = loop_ready(loop, server->signals, POLLIN) && signals_next(server->signals);

    if (server->desk.stopping && loop->now >= server->ends_at) {
        server->ends_at = NEVER;
        for (struct job *job = sandbox->jobs; job; job = job->next)
            job_kill(job, STATUS_CANCELLED, 0);
    } else if (server->desk.stopping) {
        return;
    } else if (sandbox->watchdog.files_too_large) {
        begin_stop(server, "its files in memory alone filled --memory");
    } else if (sandbox->lost || signalled) {
        begin_stop(server, signalled
                               ? "it was stopped"
                               : "it was killed from outside, or could no longer be protected");
    } else if (loop->now >= server->ends_at) {
        begin_stop(server, "its --lifetime is over");
    }
}

/* Leftovers get the grace too, but nobody waits for their results. */
static bool is_over(const struct server *server)
{
    const struct desk *desk = &server->desk;

    return desk->stopping && job_table_running(&desk->table) == 0 &&
           (!desk->sandbox.jobs || server->ends_at == NEVER);
}

static void serve(struct server *server)
{
    struct desk *desk = &server->desk;
    struct loop loop;

    for (loop = loop_new(); !is_over(server);) {
        for (struct job *job = desk->sandbox.jobs; job; job = job->next)
            job->held = false;
        for (struct session *session = server->sessions; session; session = session->next)
            session_watch(session, &loop);
        sandbox_watch(&desk->sandbox, &loop);
        loop_watch(&loop, server->signals, POLLIN);
        loop_watch(&loop, loop.now >= server->accept_at ? server->listener : -1, POLLIN);
        loop_wake_at(&loop, loop.now >= server->accept_at ? server->ends_at : server->accept_at);
        loop_wait(&loop);

        take_output(server, &loop);
        sandbox_step(&desk->sandbox, &loop);
        consider_stopping(server, &loop);
        job_table_tidy(&desk->table);
        serve_sessions(server, &loop);
        if (loop_ready(&loop, server->listener, POLLIN))
            accept_one(server, loop.now);
    }
    loop_free(&loop);
}

/* Only now, so that a client which learns of the end finds the name free and the files gone. */
static void say_last_words(struct server *server)
{
    uint64_t deadline = clock_after(clock_now(), LAST_WORDS_MS);

    for (struct session *session; (session = server->sessions); session_free(session)) {
        do
            session_serve(session, true);
        while (session->channel.backlog > 0 && channel_flush(&session->channel, deadline));
        server->sessions = session->next;
    }
}

static bool detach(struct server *server, int starter, struct error *err)
{
    signals_reset();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (setsid() < 0 || !fd_detach(&starter, 1) ||
        (server->signals = signals_open((const int[]){SIGTERM, SIGINT, SIGHUP, 0})) < 0)
        return fail_errno(err, "cannot leave the caller's session");
    return true;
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

void server_main(struct policy *policy, struct caller *caller, int starter)
{
    static struct server server;
    const char *name = policy->call.subject;
    struct desk *desk = &server.desk;
    struct error err, unused;

    undo_forget_all();
    server.listener = -1;
    *desk = (struct desk){
        .policy = policy, .table.sandbox = &desk->sandbox, .started_at = clock_date()};
    if (!detach(&server, starter, &err) || !statedir_open(&server.state, caller, true, &err) ||
        !statedir_claim(&server.state, name, caller_temp_base(caller), &server.listener, &err)) {
        tell_starter(starter, TELL_REFUSED, err.text);
        _exit(EXIT_OWN_FAILURE);
    }
    bool ok = sandbox_start(&desk->sandbox, policy, caller, starter, &err) &&
              (chdir("/") == 0 || fail_errno(&err, "/"));

    if (ok && tell_starter(starter, TELL_DONE, NULL)) {
        fd_raise_limit();
        server.ends_at = clock_after(clock_now(), policy->lifetime);
        serve(&server);
    }
    sandbox_end(&desk->sandbox, &unused);
    statedir_release(&server.state, name);
    if (!ok)
        tell_starter(starter, TELL_REFUSED, err.text);
    say_last_words(&server);
    job_table_free(&desk->table);
    _exit(ok ? 0 : EXIT_OWN_FAILURE);
}
