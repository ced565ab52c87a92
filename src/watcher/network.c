#include "watcher/network.h"

#include "base/alloc.h"
#include "proxy/dns.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#define DNS_PORT 53
#define LARGEST_QUERY 512
#define MOST_NAMES 4
#define TCP_LISTENING 0x0a
#define BLANKS " \t\r"

static bool is_udp(const struct inquiry *inquiry)
{
    char path[64], protocol[16] = "";

    snprintf(path, sizeof(path), "/proc/%u/fd/%d", inquiry->call.pid,
             (int)inquiry->call.data.args[0]);
    getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1);
    return starts_with(protocol, "UDP");
}

static bool is_address(const char *text, const struct endpoint *address)
{
    struct endpoint parsed;
    struct error unused;

    return text && endpoint_parse_rule(text, &parsed, &unused) &&
           strcmp(parsed.name, address->name) == 0;
}

static bool is_name_server(const struct endpoint *to)
{
    AUTO_BUF struct buf text = {0};
    char *words;

    if (to->port != DNS_PORT || endpoint_is_loopback(to))
        return to->port == DNS_PORT;
    file_read_all(AT_FDCWD, "/etc/resolv.conf", &text);
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
        if (path_is_same(strtok_r(line, BLANKS, &words), "nameserver") &&
            is_address(strtok_r(NULL, BLANKS, &words), to))
            return true;
    return false;
}

static void note_question(struct inquiry *inquiry, struct span packet)
{
    struct dns_query query;

    if (!dns_parse(packet, &query) || !query.is_host || query.type == DNS_TYPE_PTR)
        return;

    struct block *block =
        inquiry_add_block(inquiry, BLOCK_LOOKUP, query.host.name, "the sandbox has no network");

    strings_add_all(&block->allow, "--allow-host", query.host.name);
}

void network_examine_lookup(struct inquiry *inquiry, int socket)
{
    char packet[LARGEST_QUERY];
    ssize_t len = recv(socket, packet, sizeof(packet), MSG_PEEK | MSG_DONTWAIT);

    if (len > 0)
        note_question(inquiry, (struct span){packet, (size_t)len});
}

/*
 * A resolver whose connect fails never says which name it wanted. So its socket is swapped for one
 * that leads here, and it fails a step later: closing ours with the question unread is a reset.
 */
static void overhear(struct inquiry *inquiry)
{
    int *kept = &inquiry->lookups[inquiry->next_lookup++ % LOOKUPS_AT_ONCE], ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return;

    AUTO_FD int theirs = ends[1];
    const struct seccomp_notif_addfd swap = {.id = inquiry->call.id,
                                             .flags = SECCOMP_ADDFD_FLAG_SETFD,
                                             .srcfd = (uint32_t)theirs,
                                             .newfd = (uint32_t)inquiry->call.data.args[0],
                                             .newfd_flags = O_CLOEXEC};

    fd_close(kept);
    *kept = ends[0];
    inquiry->is_answered = ioctl(inquiry->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &swap) >= 0;
}

static void examine_datagram(struct inquiry *inquiry, const struct endpoint *to)
{
    const struct seccomp_data *call = &inquiry->call.data;
    char packet[LARGEST_QUERY], name[ENDPOINT_TEXT_SIZE];
    size_t len = (size_t)MIN(call->args[2], sizeof(packet));

    /* With a proxy, the sandbox has a name server, which tells of what it refuses. */
    if (!policy_wants_proxy(inquiry->task->policy) && is_name_server(to)) {
        if (call->nr == SYS_connect)
            overhear(inquiry);
        else if (inquiry_read(inquiry, call->args[1], packet, len))
            note_question(inquiry, (struct span){packet, len});
    } else if (!endpoint_is_loopback(to) && call->nr != SYS_connect) {
        /* A connect alone is how programs ask which of their addresses has a route. */
        struct block *block = inquiry_add_block(inquiry, BLOCK_CONNECT, endpoint_format(to, name),
                                                "UDP stays closed");

        if (!policy_wants_proxy(inquiry->task->policy))
            strings_add(&block->allow, "--net");
        block->caution = xstrdup("only the whole network would allow it");
    }
}

/* Whether an address in a table of /proc/net, which is in words of hex, takes what `to` dials. */
static bool accepts(const char *hex, const struct endpoint *to)
{
    union address bound = {.any.sa_family = strlen(hex) > 8 ? AF_INET6 : AF_INET};
    struct endpoint endpoint;

    if (!hex[strspn(hex, "0")])
        return bound.any.sa_family == AF_INET6 || to->family == AF_INET;
    for (size_t i = 0; i < MIN(strlen(hex) / 8, 4); i++) {
        char digits[9] = "";

        memcpy(digits, hex + 8 * i, 8);
        bound.v6.sin6_addr.s6_addr32[i] = (uint32_t)strtoul(digits, NULL, 16);
    }
    if (bound.any.sa_family == AF_INET)
        bound.v4.sin_addr.s_addr = bound.v6.sin6_addr.s6_addr32[0];
    return address_to_endpoint(&bound.any, 0, &endpoint) && strcmp(endpoint.name, to->name) == 0;
}

static bool table_has_listener(const char *process, const char *table, const struct endpoint *to)
{
    AUTO_FREE char *path = xasprintf("/proc/%s/net/%s", process, table);
    FILE *file = fopen(path, "re");
    char line[256], hex[33], port[5], state[3];
    bool found = false;

    /* The listeners come first, and the rest may be long. */
    while (file && !found && fgets(line, sizeof(line), file)) {
        if (sscanf(line, "%*s %32[0-9A-F]:%4s %*s %2s", hex, port, state) != 3)
            continue;
        if (strtoul(state, NULL, 16) != TCP_LISTENING)
            break;
        found = strtoul(port, NULL, 16) == to->port && accepts(hex, to);
    }
    if (file)
        fclose(file);
    return found;
}

static bool has_listener(const char *process, const struct endpoint *to)
{
    return table_has_listener(process, "tcp", to) || table_has_listener(process, "tcp6", to);
}

/* Under --allow-host /etc/hosts gives no such address, so the name must be allowed as well. */
static void allow_names(const struct endpoint *to, struct strings *allow)
{
    AUTO_BUF struct buf text = {0};
    char *words, spelled[ENDPOINT_TEXT_SIZE];
    struct endpoint named;
    size_t names = 0;

    file_read_all(AT_FDCWD, "/etc/hosts", &text);
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        if (!is_address(strtok_r(strsep(&line, "#"), BLANKS, &words), to))
            continue;
        for (const char *name; names++ < MOST_NAMES && (name = strtok_r(NULL, BLANKS, &words));) {
            if (!endpoint_parse((struct span){name, strlen(name)}, &named))
                continue;
            named.port = to->port;
            strings_add_all(allow, "--allow-host", endpoint_format(&named, spelled));
        }
    }
}

static void examine_stream(struct inquiry *inquiry, const struct endpoint *to)
{
    AUTO_FREE char *pid = xasprintf("%u", inquiry->call.pid);
    bool is_loopback = endpoint_is_loopback(to);
    bool has_proxy = policy_wants_proxy(inquiry->task->policy);
    const char *reason = has_proxy ? "not an allowed host" : "the sandbox has no network";
    char name[ENDPOINT_TEXT_SIZE];

    if (is_loopback && (!has_listener("self", to) || has_listener(pid, to)))
        return;

    struct block *block =
        inquiry_add_block(inquiry, BLOCK_CONNECT, endpoint_format(to, name),
                          is_loopback ? "a server on the host's loopback" : reason);

    inquiry->found[inquiry->found_count - 1].type = WATCHER_DIALLED;
    if (!is_loopback && !has_proxy)
        allow_names(to, &block->allow);
}

void network_examine(struct inquiry *inquiry, const union address *to)
{
    struct endpoint endpoint;

    if (inquiry->task->policy->net ||
        !address_to_endpoint(&to->any, ntohs(to->v4.sin_port), &endpoint) || endpoint.port == 0)
        return;
    /* The kernel takes the unspecified address for loopback. */
    if (strcmp(endpoint.name, "0.0.0.0") == 0 || strcmp(endpoint.name, "::") == 0)
        snprintf(endpoint.name, sizeof(endpoint.name), "%s",
                 endpoint.family == AF_INET ? "127.0.0.1" : "::1");
    if (is_udp(inquiry))
        examine_datagram(inquiry, &endpoint);
    else
        examine_stream(inquiry, &endpoint);
}

static bool has_abstract(const char *process, const char *name)
{
    AUTO_FREE char *path = xasprintf("/proc/%s/net/unix", process);
    AUTO_FREE char *wanted = xasprintf(" @%s\n", name);
    AUTO_BUF struct buf table = {0};

    return file_read_all(AT_FDCWD, path, &table) && strstr(buf_text(&table), wanted);
}

void network_examine_abstract(struct inquiry *inquiry, const char *name)
{
    AUTO_FREE char *pid = xasprintf("%u", inquiry->call.pid);
    AUTO_FREE char *target = xasprintf("@%s", name);

    if (has_abstract("self", name) && !has_abstract(pid, name))
        inquiry_add_block(inquiry, BLOCK_CONNECT, target, "an abstract socket of the host's");
}
