#include "router/router.h"

#include "base/alloc.h"
#include "base/error.h"
#include "base/fd.h"
#include "proto/router.h"
#include "router/netlink.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define DNS_PORT 53
#define LINK_CHECKS 10000
#define LINK_CHECK_US 100

/* The sandbox's own addresses on the link. */
static const struct prefix own_v4 = {AF_INET, 32, {198, 19, 255, 254}};
static const struct prefix own_v6 = {AF_INET6, 128, {0xfd, 's', 'b', 'x', [15] = 1}};

struct router {
    struct side sandbox, far;
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* No command can want this port, since it has no capability to bind it. */
static int open_resolver(void)
{
    const struct sockaddr_in at = {.sin_family = AF_INET,
                                   .sin_port = htons(DNS_PORT),
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || bind(fd, (const struct sockaddr *)&at, sizeof(at)) < 0)
        return -1;
    return fd_take(&fd);
}

static bool route(const struct router *router, const struct prefix *to)
{
    const struct prefix *own = to->family == AF_INET ? &own_v4 : &own_v6;

    return netlink_add_address(&router->sandbox, own) &&
           netlink_route_over_link(&router->far, own) && netlink_route_locally(&router->far, to) &&
           netlink_route_over_link(&router->sandbox, to);
}

/* The end that came up first learns a little later that it has a peer, and drops packets till then.
 */
static bool await_link(const struct side *first)
{
    bool running = false;

    for (int i = 0; i < LINK_CHECKS && netlink_is_running(first, &running) && !running; i++) {
        nanosleep(&(struct timespec){.tv_nsec = LINK_CHECK_US * 1000L}, NULL);
        errno = ETIMEDOUT;
    }
    return running;
}

/* Ends in the far network. */
static bool make_link(struct router *router, struct error *err)
{
    struct prefix stand_ins = {.family = AF_INET, .bits = STAND_IN_BITS};

    router->sandbox.netlink = netlink_open();
    if (router->sandbox.netlink < 0 || unshare(CLONE_NEWNET) < 0)
        return fail_errno(err, "cannot make a second network namespace");

    AUTO_FD int far = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);

    router->far.netlink = netlink_open();
    if (far < 0 || router->far.netlink < 0 ||
        !netlink_make_link(&router->sandbox, &router->far, far))
        return fail_errno(err, "cannot make a link, which needs the kernel's veth module");
    memcpy(stand_ins.bytes, &(uint32_t){htonl(STAND_IN_NETWORK)}, sizeof(uint32_t));
    if (!netlink_set_up(&router->far) || !netlink_set_up(&router->sandbox) ||
        !route(router, &stand_ins) || !await_link(&router->far))
        return fail_errno(err, "cannot set the link up");
    return true;
}

static bool set_up(struct router *router, int init, int *resolver, struct error *err)
{
    AUTO_FD_LIST struct fd_list fds = {0};
    char byte;

    if (fd_receive(init, &byte, 1, fds.items, &fds.count) != 1 || fds.count != 1)
        return fail(err, "the init did not hand over its network namespace");

    /* The user who made a user namespace gets every capability in it by joining it. */
    AUTO_FD int owner = ioctl(fds.items[0], NS_GET_USERNS);

    if (owner < 0 || setns(owner, CLONE_NEWUSER) < 0 || setns(fds.items[0], CLONE_NEWNET) < 0)
        return fail_errno(err, "cannot join the sandbox's namespaces");
    *resolver = open_resolver();
    if (*resolver < 0)
        return fail_errno(err, "cannot open the resolver's port");
    return make_link(router, err);
}

/* On every address of the far network, so getsockname(2) tells which was dialled. */
static int listen_on(sa_family_t family, in_port_t port)
{
    const union socket_address at = {.v6 = {.sin6_family = family, .sin6_port = port}};
    AUTO_FD int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || (family == AF_INET6 &&
                   setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){1}, sizeof(int)) < 0))
        return -1;
    if (bind(fd, &at.any, sizeof(at)) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    /* On a link that loses nothing, congestion control that paces packets only adds delay. */
    setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof("reno"));
    return fd_take(&fd);
}

static void serve(const struct router *router, int proxy)
{
    for (union socket_address asked; recv(proxy, &asked, sizeof(asked), 0) == sizeof(asked);) {
        struct prefix to = {.family = AF_INET6, .bits = 128};

        memcpy(to.bytes, &asked.v6.sin6_addr, sizeof(to.bytes));
        if (asked.any.sa_family == AF_INET) {
            to = (struct prefix){.family = AF_INET, .bits = 32};
            memcpy(to.bytes, &asked.v4.sin_addr, sizeof(asked.v4.sin_addr));
        }

        bool listens = route(router, &to) && asked.v4.sin_port != 0;
        AUTO_FD int listener = listens ? listen_on(to.family, asked.v4.sin_port) : -1;

        fd_send(proxy, (struct span){"", 1}, &listener, listener >= 0);
    }
}

int router_main(void *context)
{
    const struct router_task *task = context;
    /* The kernel hurries a link's change of state only if its ends have different indexes. */
    struct router router = {.sandbox.link = 100, .far.link = 101};
    AUTO_FD int resolver = -1;
    struct error err;

    undo_forget_all();
    prctl(PR_SET_NAME, "sbxrun-router");
    if (setsid() < 0 || !fd_detach((const int[]){task->init, task->proxy}, 2))
        return EXIT_OWN_FAILURE;
    if (!set_up(&router, task->init, &resolver, &err)) {
        fd_send(task->proxy, (struct span){err.text, strlen(err.text)}, NULL, 0);
        return 0;
    }
    fd_send(task->proxy, (struct span){"", 1}, &resolver, 1);
    fd_close(&resolver);
    serve(&router, task->proxy);
    return 0;
}
