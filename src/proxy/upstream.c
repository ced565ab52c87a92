#include "proxy/upstream.h"

#include "base/alloc.h"
#include "base/buf.h"
#include "policy/value.h"
#include "proxy/address.h"

#include <bsd/string.h>
#include <ctype.h>
#include <strings.h>

#define SCHEME "http://"
#define LONGEST_MASK 128

/* A % that starts no escape stands for itself here, which strunvis would refuse. */
static bool encode_credentials(const char *from, const char *to, struct upstream *upstream)
{
    AUTO_BUF struct buf plain = {0};
    AUTO_BUF struct buf encoded = {0};

    for (; from < to; from++) {
        if (from[0] == '%' && isxdigit((unsigned char)from[1]) &&
            isxdigit((unsigned char)from[2])) {
            buf_putc(&plain, (char)strtol((const char[]){from[1], from[2], '\0'}, NULL, 16));
            from += 2;
        } else {
            buf_putc(&plain, *from);
        }
    }
    if (!memchr(buf_text(&plain), ':', plain.len))
        buf_putc(&plain, ':');
    buf_base64(&encoded, buf_span(&plain));
    return strlcpy(upstream->credentials, buf_text(&encoded), sizeof(upstream->credentials)) <
           sizeof(upstream->credentials);
}

bool upstream_parse(const char *url, struct upstream *upstream, struct error *err)
{
    *upstream = (struct upstream){.exists = true};
    if (strncasecmp(url, SCHEME, strlen(SCHEME)) == 0)
        url += strlen(SCHEME);
    else if (strstr(url, "://"))
        return fail(err,
                    "only an http:// proxy can be gone through; name one, or unset the variable");
    const char *at = strrchr(url, '@'), *name = at ? at + 1 : url;

    if (!endpoint_parse((struct span){name, strcspn(name, "/")}, &upstream->endpoint) ||
        (at && !encode_credentials(url, at, upstream)))
        return fail(err, "write it like http://proxy.example.com:3128, or unset the variable");
    if (!upstream->endpoint.port)
        upstream->endpoint.port = 80;
    return true;
}

/* Reads no_proxy as curl does: a name covers its subdomains, and an address may have a mask. */
static bool entry_names(char *entry, const struct endpoint *endpoint)
{
    const char *name = strsep(&entry, "/");
    uint64_t bits = LONGEST_MASK;
    struct error unused;
    struct endpoint listed;

    if (strcmp(name, "*") == 0)
        return true;
    if (!endpoint_parse_rule(name + strspn(name, "*."), &listed, &unused) ||
        listed.family != endpoint->family || (listed.port && listed.port != endpoint->port))
        return false;
    if (endpoint->family != AF_UNSPEC)
        return (!entry || value_number(entry, 0, LONGEST_MASK, &bits, &unused)) &&
               address_in_network(endpoint, &listed, (unsigned)bits);
    size_t extra = strlen(endpoint->name) - strlen(listed.name);

    return ends_with(endpoint->name, listed.name) &&
           (extra == 0 || endpoint->name[extra - 1] == '.');
}

bool upstream_is_bypassed(const char *no_proxy, const struct endpoint *endpoint)
{
    AUTO_FREE char *list = xstrdup(no_proxy ? no_proxy : "");

    for (char *rest = list, *entry; (entry = strsep(&rest, ", "));)
        if (entry_names(entry, endpoint))
            return true;
    return endpoint_is_loopback(endpoint);
}
