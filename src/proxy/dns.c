#include "proxy/dns.h"

#include <sys/socket.h>

/* See RFC 1035, section 4.1. */
#define HEADER_SIZE 12
#define TYPE_AND_CLASS_SIZE 4
#define LONGEST_LABEL 63
#define LONGEST_NAME 255
#define IS_ANSWER 0x80
#define OPCODE 0x78
#define IS_AUTHORITATIVE 0x04
#define WANTS_RECURSION 0x01
#define HAS_RECURSION 0x80

bool dns_parse(struct span packet, struct dns_query *query)
{
    const unsigned char *bytes = (const unsigned char *)packet.data;
    char name[LONGEST_NAME + 1];
    size_t at = HEADER_SIZE, len = 0;
    bool is_plain = true;

    if (packet.len <= HEADER_SIZE || (bytes[2] & (IS_ANSWER | OPCODE)) || bytes[4] != 0 ||
        bytes[5] != 1)
        return false;
    /* A question's name is the packet's first, so it has nothing to point back to. */
    for (size_t label; (label = bytes[at++]) != 0; at += label) {
        if (label > LONGEST_LABEL || at + label >= packet.len || len + label >= LONGEST_NAME)
            return false;
        is_plain = is_plain && !memchr(bytes + at, '.', label);
        memcpy(name + len, bytes + at, label);
        len += label;
        name[len++] = '.';
    }
    if (packet.len - at < TYPE_AND_CLASS_SIZE)
        return false;
    *query = (struct dns_query){.asked = {packet.data, at + TYPE_AND_CLASS_SIZE},
                                .type = (unsigned)bytes[at] << 8 | bytes[at + 1]};
    query->is_host = is_plain && endpoint_parse((struct span){name, len}, &query->host) &&
                     query->host.family == AF_UNSPEC && query->host.port == 0;
    return true;
}

void dns_answer(const struct dns_query *query, enum dns_code code, uint32_t address,
                struct buf *out)
{
    /* The question's name, type A, the internet, a time to live of 60s, and four bytes. */
    static const unsigned char record[] = {0xc0, HEADER_SIZE, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4};
    const unsigned char *asked = (const unsigned char *)query->asked.data;
    unsigned char header[HEADER_SIZE] = {asked[0], asked[1], [5] = 1, [7] = address != 0};

    header[2] = (unsigned char)(IS_ANSWER | IS_AUTHORITATIVE | (asked[2] & WANTS_RECURSION));
    header[3] = (unsigned char)(HAS_RECURSION | code);
    buf_add(out, header, sizeof(header));
    buf_add(out, asked + HEADER_SIZE, query->asked.len - HEADER_SIZE);
    if (address == 0)
        return;
    buf_add(out, record, sizeof(record));
    for (int shift = 24; shift >= 0; shift -= 8)
        buf_putc(out, (char)(address >> shift));
}
