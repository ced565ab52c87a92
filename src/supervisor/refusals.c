#include "supervisor/refusals.h"

#include "base/alloc.h"
#include "proto/router.h"
#include "proxy/address.h"

static void advise(struct block *block, const struct endpoint *needed)
{
    char text[ENDPOINT_TEXT_SIZE];
    bool is_private = endpoint_is_loopback(needed);

    if (needed->family != AF_UNSPEC) {
        const union address address = address_of(needed);

        is_private = !address_is_global(&address);
    }
    strings_add_all(&block->allow, "--allow-host", endpoint_format(needed, text));
    if (is_private)
        block->caution = xstrdup("a private address");
}

void refusal_note(struct result *result, enum proxy_type type, struct span text)
{
    const char *space = memchr(text.data, ' ', text.len), *end = text.data + text.len;
    AUTO(block_free) struct block block = {.action = BLOCK_CONNECT, .count = 1};
    struct endpoint asked, address;
    char name[ENDPOINT_TEXT_SIZE];

    if (!endpoint_parse((struct span){text.data, (size_t)((space ? space : end) - text.data)},
                        &asked))
        return;
    block.target = xstrdup(endpoint_format(&asked, name));
    if (type == PROXY_NO_SUCH_NAME || type == PROXY_TOO_MANY_NAMES)
        block.action = BLOCK_LOOKUP;
    if (type == PROXY_TOO_MANY_NAMES) {
        block.reason = xasprintf("the sandbox has looked up its %d names", PROXY_MOST_NAMES);
    } else if (type == PROXY_TOO_MANY_CONNECTIONS) {
        block.reason = xasprintf("the sandbox has its %d connections open", PROXY_MOST_CONNECTIONS);
    } else if (space &&
               endpoint_parse((struct span){space + 1, (size_t)(end - space - 1)}, &address)) {
        block.reason = xasprintf("resolves to the private address %s", address.name);
        advise(&block, &address);
        if (!block.caution)
            block.caution = xstrdup("one of this machine's addresses");
    } else {
        block.reason = xstrdup("not an allowed host");
        advise(&block, &asked);
    }
    blocked_add(&result->blocked, &block);
    if ((type == PROXY_DENIED || type == PROXY_PRIVATE) &&
        result->denied_hosts.count < DENIED_HOSTS_KEPT && !strings_has(&result->denied_hosts, name))
        strings_add(&result->denied_hosts, name);
}

void refusal_note_dialled(struct result *result, struct block *block, const struct policy *policy,
                          const struct strings *stand_ins)
{
    char text[ENDPOINT_TEXT_SIZE];
    struct endpoint to;

    if (!endpoint_parse((struct span){block->target, strlen(block->target)}, &to))
        return;

    uint16_t port = to.port;
    uint32_t place = ntohl(address_of(&to).v4.sin_addr.s_addr) - STAND_IN_FIRST;
    const char *name =
        to.family == AF_INET && place < stand_ins->count ? stand_ins->items[place] : "";

    if (*name && !endpoint_parse((struct span){name, strlen(name)}, &to))
        return;
    to.port = port;
    if (endpoint_is_allowed(&policy->allow_host, &to))
        return;
    free(block->target);
    block->target = xstrdup(endpoint_format(&to, text));
    advise(block, &to);
    blocked_add(&result->blocked, block);
}
