/* Queries to the resolver. */
#include "property.h"

#include "proxy/dns.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf answer = {0};
    struct dns_query query, unused;

    if (!dns_parse((struct span){(const char *)data, size}, &query))
        return 0;
    REQUIRE(query.asked.len <= size);
    if (query.is_host)
        REQUIRE(
            !query.host.name[strspn(query.host.name, "abcdefghijklmnopqrstuvwxyz0123456789-_.")]);
    dns_answer(&query, DNS_FOUND, 1, &answer);
    REQUIRE(answer.len == query.asked.len + 16 && answer.len <= 512);
    REQUIRE(memcmp(answer.data, data, 2) == 0);
    /* An answer that was taken for a query could go round for ever. */
    REQUIRE(!dns_parse(buf_span(&answer), &unused));
    return 0;
}
