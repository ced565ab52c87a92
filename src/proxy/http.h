/* The heads of HTTP/1 requests and responses: reading them, and writing them out again. */
#pragma once

#include "base/buf.h"
#include "policy/endpoint.h"
#include "proxy/body.h"

#define HTTP_HEAD_LIMIT (64 * KIB)
#define HTTP_SWITCHING_PROTOCOLS 101

/* The spans point into the head that was parsed. */
struct http_request {
    bool is_tunnel;
    bool is_upgrade;          /* to WebSocket; an offer of any other protocol is not passed on */
    struct endpoint endpoint; /* with a port */
    struct body body;
    struct span method, path, version, fields;
};

/* The length of the head with its empty line, or 0 if it is not all there. */
size_t http_head_len(struct span bytes);
/* Returns NULL, or what is wrong. */
const char *http_parse_request(struct span head, struct http_request *request);
/*
 * Writes the request for its server or, if `credentials` is not NULL, for another proxy; they may
 * be empty. It is the only request on its connection, and its Host is the one that was checked.
 */
void http_write_request(const struct http_request *request, const char *credentials,
                        struct buf *out);

/* 0 if the head is not a response's. */
unsigned http_status(struct span head);
/* Writes a response's head. A final one tells the client not to use the connection again. */
void http_write_response(struct span head, struct buf *out);
/* A whole response of the proxy's own. */
void http_write_refusal(const char *status, const char *why, struct buf *out);
