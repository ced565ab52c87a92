#include "supervisor/proxy_child.h"

#include "base/alloc.h"
#include "base/process.h"
#include "policy/endpoint.h"
#include "proxy/proxy.h"
#include "router/router.h"
#include "supervisor/refusals.h"

#include <netinet/in.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

/* Above the range from which the kernel picks ports. */
#define FIRST_PROXY_PORT 61080
#define END_WITHIN_MS 5000
/* So that a talkative proxy cannot keep the loop from its deadlines. */
#define READS_AT_ONCE 8
#define HAS_ENDED                                                                                  \
    "the sandbox's proxy has ended, so no host or published port can be reached; start the "       \
    "sandbox again"

/* Whether a loopback port inside leads to the host's. */
static bool is_forwarded(const struct policy *policy, uint16_t port)
{
    struct error unused;
    struct endpoint rule;
    uint16_t ports[3];

    for (size_t i = 0; i < policy->allow_host.count; i++) {
        if (!endpoint_parse_rule(policy->allow_host.items[i], &rule, &unused))
            continue;
        endpoint_rule_ports(&rule, ports);
        if (endpoint_is_loopback(&rule) && (ports[0] == port || ports[1] == port))
            return true;
    }
    return false;
}

static bool is_published(const struct policy *policy, uint16_t port)
{
    struct port_pair pair;
    struct error unused;

    for (size_t i = 0; i < policy->publish.count; i++)
        if (port_pair_parse(policy->publish.items[i], &pair, &unused) && pair.inside == port)
            return true;
    return false;
}

bool proxy_child_choose_port(const struct policy *policy, uint16_t *port, struct error *err)
{
    struct port_pair pair;

    for (size_t i = 0; i < policy->publish.count; i++) {
        const char *text = policy->publish.items[i];

        if (!port_pair_parse(text, &pair, err))
            return false;
        if (pair.inside < IPPORT_RESERVED)
            return fail(err,
                        "--publish %s: without capabilities, nothing inside can listen on a port "
                        "under 1024; move the server to a higher one",
                        text);
        if (is_forwarded(policy, pair.inside))
            return fail(err,
                        "--publish %s: --allow-host already leads port %u inside to the host; "
                        "choose another",
                        text, (unsigned)pair.inside);
    }
    *port = policy_wants_proxy(policy) ? FIRST_PROXY_PORT : 0;
    while (*port && (is_forwarded(policy, *port) || is_published(policy, *port)))
        if ((*port)++ == UINT16_MAX)
            return fail(err,
                        "--allow-host and --publish leave the proxy no port from %d up; name fewer",
                        FIRST_PROXY_PORT);
    return true;
}

static bool make_pair(int *ours, struct fd_list *theirs)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    *ours = ends[0];
    fd_list_add(theirs, ends[1]);
    return true;
}

static bool start_router(struct proxy_child *proxy, struct fd_list *for_init, int *for_proxy)
{
    AUTO_FD_LIST struct fd_list to_proxy = {0};
    AUTO_FD int to_init = -1;

    if (!make_pair(&to_init, for_init) || !make_pair(for_proxy, &to_proxy))
        return false;
    proxy->router_pid =
        process_fork(router_main, &(struct router_task){to_init, to_proxy.items[0]});
    return proxy->router_pid > 0;
}

bool proxy_child_start(struct proxy_child *proxy, const struct policy *policy, uint16_t port,
                       struct fd_list *for_init, struct error *err)
{
    AUTO_FD int far = -1;
    AUTO_FD int socket_service = -1;
    AUTO_FD int router = -1;

    if (port == 0 && policy->publish.count == 0)
        return true;
    if (!make_pair(&socket_service, for_init) ||
        (port && !start_router(proxy, for_init, &router)) || !channel_pair(&proxy->channel, &far))
        return process_fail(err, "the proxy");

    int pid =
        process_fork(proxy_main, &(struct proxy_task){policy, port, far, socket_service, router});

    if (pid < 0)
        return process_fail(err, "the proxy");
    proxy->pid = pid;
    return true;
}

static void fail_grant(struct proxy_child *proxy)
{
    proxy->grant = GRANT_FAILED;
    error_set(&proxy->grant_error, "failed: " HAS_ENDED);
}

void proxy_child_grant(struct proxy_child *proxy, const char *rule)
{
    proxy->grant = GRANT_PENDING;
    if (proxy->channel.ended)
        fail_grant(proxy);
    else
        channel_send(&proxy->channel, PROXY_GRANT, (struct span){rule, strlen(rule)}, NULL);
}

/* Jobs share the proxy, so a refusal counts for all that are running. */
static void note_refusal(const struct frame *frame, struct job *jobs)
{
    FOR_EACH_JOB (job, jobs)
        if (job->state != JOB_DONE)
            refusal_note(&job->result, frame->type, frame->body);
}

static void take_messages(struct proxy_child *proxy, struct job *jobs)
{
    for (struct frame frame; channel_next(&proxy->channel, &frame); fd_list_close(&frame.fds)) {
        if (frame.type == PROXY_STAND_IN) {
            if (proxy->stand_ins.count < PROXY_MOST_NAMES)
                strings_adopt(&proxy->stand_ins,
                              xstrndup(frame.body.data, MIN(frame.body.len, ENDPOINT_NAME_SIZE)));
        } else if (frame.type != PROXY_DONE && frame.type != PROXY_FAILED) {
            note_refusal(&frame, jobs);
        } else if (proxy->grant == GRANT_PENDING) {
            proxy->grant = frame.type == PROXY_DONE ? GRANT_DONE : GRANT_FAILED;
            error_set(&proxy->grant_error, "%.*s", (int)frame.body.len, frame.body.data);
        }
    }
}

/* This runs in every round from then on, so later jobs are told too. */
static void note_death(struct proxy_child *proxy, struct job *jobs)
{
    /* If it only broke the channel, it must not go on serving unheard. It is reaped at the end. */
    if (proxy->channel.fd >= 0)
        kill(proxy->pid, SIGKILL);
    channel_close(&proxy->channel);
    FOR_EACH_JOB (job, jobs)
        if (job->state != JOB_DONE && !job->result.error)
            job->result.error = xstrdup(HAS_ENDED);
}

void proxy_child_step(struct proxy_child *proxy, const struct loop *loop, bool catch_up,
                      struct job *jobs)
{
    channel_step(&proxy->channel, loop);
    take_messages(proxy, jobs);
    for (int i = 0; catch_up && i < READS_AT_ONCE && channel_read(&proxy->channel); i++)
        take_messages(proxy, jobs);
    if (proxy->channel.ended && proxy->grant == GRANT_PENDING)
        fail_grant(proxy);
    if (proxy->channel.ended && proxy->pid > 0)
        note_death(proxy, jobs);
}

void proxy_child_end(struct proxy_child *proxy)
{
    if (proxy->pid > 0)
        process_end(proxy->pid, END_WITHIN_MS);
    if (proxy->router_pid > 0)
        process_end(proxy->router_pid, END_WITHIN_MS);
    proxy->pid = proxy->router_pid = 0;
    strings_free(&proxy->stand_ins);
    channel_close(&proxy->channel);
}
