#include "named/server.h"

#include "host/start.h"
#include "named/requests.h"
#include "named/state.h"
#include "named/trust.h"
#include "sys/signals.h"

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
    struct state state;
    int listener, signals;
    uint64_t accept_at; /* after running out of descriptors */
    struct peer *peers;
    size_t peer_count;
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
    struct peer *peer = xcalloc(1, sizeof(*peer));

    channel_init(&peer->channel, fd);
    peer->next = server->peers;
    server->peers = peer;
    server->peer_count++;
    if (!trust_peer(fd))
        peer_refuse(
            peer,
            "a named sandbox serves only its own user, from outside any sandbox or container");
    else if (server->peer_count > CLIENTS_MOST)
        peer_refuse(peer,
                    "the sandbox has 1024 clients, which is the limit; wait for some to leave");
    else
        requests_welcome(&server->desk, peer);
}

static void take_output(struct server *server, const struct loop *loop)
{
    for (struct entry *entry = server->desk.table.newest; entry; entry = entry->next) {
        for (enum stream stream = STREAM_OUT; !entry->retired && stream < STREAMS; stream++) {
            if (!job_has_output(&entry->job, stream, loop))
                continue;
            struct span bytes = job_read(&entry->job, stream, server->buffer, READ_SIZE);

            for (struct peer *peer = server->peers; entry->clients > 0 && peer; peer = peer->next)
                peer_offer(peer, entry, stream, bytes);
            table_add_output(entry, stream, bytes);
        }
    }
}

static void serve_peers(struct server *server, const struct loop *loop)
{
    struct peer *granter = server->peers;
    struct frame frame;

    while (granter && granter->state != PEER_GRANTING)
        granter = granter->next;
    requests_finish_grant(&server->desk, granter);
    for (struct peer **link = &server->peers, *peer; (peer = *link);) {
        channel_step(&peer->channel, loop);
        peer_serve(peer, !server->desk.stopping);
        while (peer_is_listened_to(peer) && channel_next(&peer->channel, &frame)) {
            requests_handle(&server->desk, peer, &frame);
            peer_serve(peer, !server->desk.stopping);
        }
        if (peer_is_gone(peer, loop)) {
            *link = peer->next;
            server->peer_count--;
            peer_free(peer);
        } else {
            link = &peer->next;
        }
    }
}

static void begin_stop(struct server *server, const char *why)
{
    struct desk *desk = &server->desk;

    desk->stopping = why;
    server->ends_at = clock_after(clock_now(), MIN(desk->settings->kill_after, STOP_GRACE_MOST_MS));
    for (struct job *job = desk->sandbox.jobs; job; job = job->next) {
        if (job->state != JOB_DONE && !job->outcome.error)
            job->outcome.error = xasprintf("the sandbox has ended: %s", why);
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

    return desk->stopping && table_running(&desk->table) == 0 &&
           (!desk->sandbox.jobs || server->ends_at == NEVER);
}

static void serve(struct server *server)
{
    struct desk *desk = &server->desk;
    struct loop loop;

    for (loop_init(&loop); !is_over(server);) {
        for (struct job *job = desk->sandbox.jobs; job; job = job->next)
            job->held = false;
        for (struct peer *peer = server->peers; peer; peer = peer->next)
            peer_watch(peer, &loop);
        sandbox_watch(&desk->sandbox, &loop);
        loop_watch(&loop, server->signals, POLLIN);
        loop_watch(&loop, loop.now >= server->accept_at ? server->listener : -1, POLLIN);
        loop_wake_at(&loop, loop.now >= server->accept_at ? server->ends_at : server->accept_at);
        loop_wait(&loop);

        take_output(server, &loop);
        sandbox_step(&desk->sandbox, &loop);
        consider_stopping(server, &loop);
        table_tidy(&desk->table);
        serve_peers(server, &loop);
        if (loop_ready(&loop, server->listener, POLLIN))
            accept_one(server, loop.now);
    }
    loop_free(&loop);
}

/* Only now, so that a client which learns of the end finds the name free and the files gone. */
static void say_last_words(struct server *server)
{
    uint64_t deadline = clock_after(clock_now(), LAST_WORDS_MS);

    for (struct peer *peer; (peer = server->peers); peer_free(peer)) {
        do
            peer_serve(peer, true);
        while (peer->channel.backlog > 0 && channel_flush(&peer->channel, deadline));
        server->peers = peer->next;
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

void server_main(struct settings *settings, struct caller *caller, int starter)
{
    static struct server server;
    const char *name = settings->call.subject;
    struct desk *desk = &server.desk;
    struct error err, unused;

    undo_forget_all();
    server.listener = -1;
    *desk = (struct desk){
        .settings = settings, .table.sandbox = &desk->sandbox, .started_at = clock_date()};
    if (!detach(&server, starter, &err) || !state_open(&server.state, caller, true, &err) ||
        !state_claim(&server.state, name, caller_temp_base(caller), &server.listener, &err)) {
        tell_starter(starter, TELL_REFUSED, err.text);
        _exit(EXIT_OWN_FAILURE);
    }
    bool ok = sandbox_start(&desk->sandbox, settings, caller, starter, &err) &&
              (chdir("/") == 0 || fail_errno(&err, "/"));

    if (ok && tell_starter(starter, TELL_DONE, NULL)) {
        fd_raise_limit();
        server.ends_at = clock_after(clock_now(), settings->lifetime);
        serve(&server);
    }
    sandbox_end(&desk->sandbox, &unused);
    state_release(&server.state, name);
    if (!ok)
        tell_starter(starter, TELL_REFUSED, err.text);
    say_last_words(&server);
    table_free(&desk->table);
    _exit(ok ? 0 : EXIT_OWN_FAILURE);
}
