#include "router/netlink.h"

#include <errno.h>
#include <linux/if.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <sys/socket.h>

#define LOOPBACK 1
#define LARGEST_MTU 65535

union message {
    struct nlmsghdr header;
    char bytes[4096];
};

static void *add(union message *message, const void *data, size_t len)
{
    void *at = message->bytes + message->header.nlmsg_len;

    memcpy(at, data, len);
    message->header.nlmsg_len += (uint32_t)NLMSG_ALIGN(len);
    return at;
}

static void begin(union message *message, uint16_t type, uint16_t flags)
{
    memset(message, 0, sizeof(*message));
    message->header = (struct nlmsghdr){
        .nlmsg_len = NLMSG_HDRLEN, .nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST | flags};
}

static struct rtattr *open_attribute(union message *message, uint16_t type)
{
    return add(message, &(struct rtattr){.rta_type = type}, sizeof(struct rtattr));
}

static void close_attribute(const union message *message, struct rtattr *attribute)
{
    attribute->rta_len = (uint16_t)(message->bytes + message->header.nlmsg_len - (char *)attribute);
}

static void add_attribute(union message *message, uint16_t type, const void *data, size_t len)
{
    open_attribute(message, type)->rta_len = (uint16_t)RTA_LENGTH(len);
    add(message, data, len);
}

/* The answer replaces the request. */
static bool ask(const struct side *side, union message *message)
{
    const struct nlmsgerr *outcome = NLMSG_DATA(&message->header);

    if (send(side->netlink, message, message->header.nlmsg_len, 0) < 0 ||
        recv(side->netlink, message, sizeof(*message), 0) < 0)
        return false;
    errno = message->header.nlmsg_type == NLMSG_ERROR ? -outcome->error : 0;
    return errno == 0;
}

int netlink_open(void)
{
    return socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
}

/* With one hardware address on both ends and no ARP, there is no neighbour to wait for. */
static void describe_end(union message *message, const struct side *side)
{
    static const unsigned char hardware[] = {0x02, 's', 'b', 'x', 0, 1};
    const struct ifinfomsg link = {
        .ifi_index = side->link, .ifi_flags = IFF_NOARP, .ifi_change = IFF_NOARP};

    add(message, &link, sizeof(link));
    add_attribute(message, IFLA_IFNAME, "sbxrun0", sizeof("sbxrun0"));
    add_attribute(message, IFLA_ADDRESS, hardware, sizeof(hardware));
    add_attribute(message, IFLA_MTU, &(uint32_t){LARGEST_MTU}, sizeof(uint32_t));
    /* By default there is a queue for each processor, which takes time to make. */
    add_attribute(message, IFLA_NUM_TX_QUEUES, &(uint32_t){1}, sizeof(uint32_t));
    add_attribute(message, IFLA_NUM_RX_QUEUES, &(uint32_t){1}, sizeof(uint32_t));
}

bool netlink_make_link(const struct side *near, const struct side *far, int far_namespace)
{
    union message message;

    begin(&message, RTM_NEWLINK, NLM_F_ACK | NLM_F_CREATE | NLM_F_EXCL);
    describe_end(&message, near);

    struct rtattr *info = open_attribute(&message, IFLA_LINKINFO);

    add_attribute(&message, IFLA_INFO_KIND, "veth", sizeof("veth"));

    struct rtattr *data = open_attribute(&message, IFLA_INFO_DATA);
    struct rtattr *peer = open_attribute(&message, VETH_INFO_PEER);

    describe_end(&message, far);
    add_attribute(&message, IFLA_NET_NS_FD, &far_namespace, sizeof(far_namespace));
    close_attribute(&message, peer);
    close_attribute(&message, data);
    close_attribute(&message, info);
    return ask(near, &message);
}

bool netlink_set_up(const struct side *side)
{
    const struct ifinfomsg link = {
        .ifi_index = side->link, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    union message message;

    begin(&message, RTM_NEWLINK, NLM_F_ACK);
    add(&message, &link, sizeof(link));
    return ask(side, &message);
}

bool netlink_is_running(const struct side *side, bool *running)
{
    union message message;
    const struct ifinfomsg *link = NLMSG_DATA(&message.header);

    begin(&message, RTM_GETLINK, 0);
    add(&message, &(struct ifinfomsg){.ifi_index = side->link}, sizeof(*link));
    if (!ask(side, &message))
        return false;
    *running = link->ifi_flags & IFF_RUNNING;
    return true;
}

static void add_prefix(union message *message, uint16_t type, const struct prefix *prefix)
{
    add_attribute(message, type, prefix->bytes, prefix->family == AF_INET ? 4 : 16);
}

bool netlink_add_address(const struct side *side, const struct prefix *address)
{
    const struct ifaddrmsg header = {.ifa_family = address->family,
                                     .ifa_prefixlen = address->bits,
                                     .ifa_flags = IFA_F_NODAD,
                                     .ifa_index = (uint32_t)side->link};
    union message message;

    begin(&message, RTM_NEWADDR, NLM_F_ACK | NLM_F_CREATE | NLM_F_EXCL);
    add(&message, &header, sizeof(header));
    add_prefix(&message, IFA_LOCAL, address);
    return ask(side, &message) || errno == EEXIST;
}

static bool add_route(const struct side *side, struct rtmsg route, int link,
                      const struct prefix *to)
{
    union message message;

    route.rtm_family = to->family;
    route.rtm_dst_len = to->bits;
    route.rtm_protocol = RTPROT_STATIC;
    begin(&message, RTM_NEWROUTE, NLM_F_ACK | NLM_F_CREATE | NLM_F_EXCL);
    add(&message, &route, sizeof(route));
    add_prefix(&message, RTA_DST, to);
    add_attribute(&message, RTA_OIF, &link, sizeof(link));
    return ask(side, &message) || errno == EEXIST;
}

bool netlink_route_over_link(const struct side *side, const struct prefix *to)
{
    const struct rtmsg route = {
        .rtm_table = RT_TABLE_MAIN, .rtm_scope = RT_SCOPE_LINK, .rtm_type = RTN_UNICAST};

    return add_route(side, route, side->link, to);
}

bool netlink_route_locally(const struct side *side, const struct prefix *to)
{
    const struct rtmsg route = {
        .rtm_table = RT_TABLE_LOCAL, .rtm_scope = RT_SCOPE_HOST, .rtm_type = RTN_LOCAL};

    return netlink_set_up(&(struct side){side->netlink, LOOPBACK}) &&
           add_route(side, route, LOOPBACK, to);
}
