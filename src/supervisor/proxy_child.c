#include "supervisor/proxy_child.h"

#include "base/alloc.h"
#include "base/process.h"
#include "policy/endpoint.h"
#include "proxy/proxy.h"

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

bool proxy_child_start(struct proxy_child *proxy, const struct policy *policy, uint16_t port,
                       struct fd_list *for_init, struct error *err)
{
    AUTO_FD int far = -1;
    int ends[2];

    if (port == 0 && policy->publish.count == 0)
        return true;
    if (!channel_pair(&proxy->channel, &far) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "cannot start the proxy");
    int pid = fork();

    if (pid == 0)
        proxy_main(policy, port, far, ends[0]);
    fd_close(&ends[0]);
    fd_list_add(for_init, ends[1]);
    if (pid < 0)
        return fail_errno(err, "cannot start the proxy");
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
static void note_denial(struct span text, struct job *jobs)
{
    char name[ENDPOINT_TEXT_SIZE];
    struct endpoint endpoint;

    if (!endpoint_parse(text, &endpoint))
        return;
    endpoint_format(&endpoint, name);
    FOR_EACH_JOB (job, jobs) {
        struct strings *denied = &job->result.denied_hosts;

        if (job->state != JOB_DONE && denied->count < DENIED_HOSTS_KEPT &&
            !strings_has(denied, name))
            strings_add(denied, name);
    }
}

static void take_messages(struct proxy_child *proxy, struct job *jobs)
{
    for (struct frame frame; channel_next(&proxy->channel, &frame); fd_list_close(&frame.fds)) {
        if (frame.type == PROXY_DENIED) {
            note_denial(frame.body, jobs);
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
    proxy->pid = 0;
    channel_close(&proxy->channel);
}
