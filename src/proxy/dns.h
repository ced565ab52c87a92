/* As much of DNS as it takes to answer one question with one address, or with none. */
#pragma once

#include "base/buf.h"
#include "policy/endpoint.h"

enum { DNS_TYPE_A = 1, DNS_TYPE_PTR = 12, DNS_TYPE_AAAA = 28 };
enum dns_code { DNS_FOUND = 0, DNS_NO_SUCH_NAME = 3, DNS_REFUSED = 5 };

struct dns_query {
    struct span asked; /* the header and the question, within the packet */
    unsigned type;
    bool is_host;         /* the name is one that a rule could allow */
    struct endpoint host; /* that name, without a port */
};

/* False if the packet is no query, and deserves no answer. */
bool dns_parse(struct span packet, struct dns_query *query);
/* `address` is in host byte order. With 0, the answer holds no record. */
void dns_answer(const struct dns_query *query, enum dns_code code, uint32_t address,
                struct buf *out);
