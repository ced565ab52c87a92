#include "proxy/dial.h"

#include "proxy/address.h"

#include <netdb.h>

#define CONNECT_WITHIN_MS 30000
#define CONNECT_SOON_MS 3000 /* when there is another address to try */

static int dial(const struct endpoint *endpoint, struct gate *inside, uint64_t within_ms)
{
    const union address address = address_of(endpoint);
    AUTO_FD int fd = gate_socket(inside, endpoint->family);
    socklen_t len = sizeof(int);
    int cause = 0;

    if (fd < 0)
        return -1;
    if (connect(fd, &address.any, address_len(&address)) < 0 && errno != EINPROGRESS)
        return -1;
    if (!fd_wait(fd, POLLOUT, clock_after(clock_now(), within_ms)) ||
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &len) < 0)
        return -1;
    errno = cause;
    return cause ? -1 : fd_take(&fd);
}

size_t dial_spell_out(const struct endpoint *endpoint, struct endpoint addresses[2])
{
    if (endpoint->family != AF_UNSPEC) {
        addresses[0] = *endpoint;
        return 1;
    }
    addresses[0] =
        (struct endpoint){.name = "127.0.0.1", .family = AF_INET, .port = endpoint->port};
    addresses[1] = (struct endpoint){.name = "::1", .family = AF_INET6, .port = endpoint->port};
    return 2;
}

int dial_address(const struct endpoint *endpoint, struct gate *inside)
{
    struct endpoint addresses[2];
    size_t count = dial_spell_out(endpoint, addresses);
    int fd = dial(&addresses[0], inside, CONNECT_WITHIN_MS), cause = errno;

    if (fd < 0 && count > 1)
        fd = dial(&addresses[1], inside, CONNECT_WITHIN_MS);
    errno = cause;
    return fd;
}

/* An allowed name must not lead to the host or a private network, unless a rule allows that. */
static bool may_dial(const struct endpoint *found, struct gate *gate)
{
    const union address address = address_of(found);

    return !gate || gate_allows(gate, found) ||
           (address_is_global(&address) && !address_is_own(found));
}

static int dial_name(const struct endpoint *endpoint, struct gate *gate, struct endpoint *private,
                     struct error *err)
{
    struct addrinfo *all;
    bool has_dialled = false;
    int fd = -1, result = getaddrinfo(endpoint->name, NULL,
                                      &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &all);

    if (result != 0) {
        error_set(err, "cannot look up %s: %s", endpoint->name, gai_strerror(result));
        return -1;
    }
    for (const struct addrinfo *each = all; each && fd < 0; each = each->ai_next) {
        char text[ENDPOINT_TEXT_SIZE];
        struct endpoint found;

        if (!address_to_endpoint(each->ai_addr, endpoint->port, &found))
            continue;
        endpoint_format(&found, text);
        if (may_dial(&found, gate)) {
            has_dialled = true;
            private->port = 0;
            fd = dial(&found, NULL, each->ai_next ? CONNECT_SOON_MS : CONNECT_WITHIN_MS);
            error_set_errno(err, "cannot connect to %s at %s", endpoint->name, text);
        } else if (!has_dialled && !private->port) {
            *private = found;
            error_set(err, "%s is at a private address; allow that too, with --allow-host %s",
                      endpoint->name, text);
        }
    }
    freeaddrinfo(all);
    return fd;
}

int dial_endpoint(const struct endpoint *endpoint, struct gate *gate, struct endpoint *private,
                  struct error *err)
{
    char text[ENDPOINT_TEXT_SIZE];

    private->port = 0;
    error_set(err, "%s has no address", endpoint->name);
    if (endpoint->family == AF_UNSPEC && !endpoint_is_loopback(endpoint))
        return dial_name(endpoint, gate, private, err);
    endpoint_format(endpoint, text);
    int fd = dial_address(endpoint, NULL);

    error_set_errno(err, "cannot connect to %s", text);
    return fd;
}
