/* What the proxy passes on is one message, for the checked endpoint, framed as it was read. */
#include "property.h"

#include "proxy/http.h"

static size_t count(struct span text, const char *word)
{
    size_t found = 0;

    for (size_t at = 0; at + strlen(word) <= text.len; at++)
        found += strncasecmp(text.data + at, word, strlen(word)) == 0;
    return found;
}

static void check_body(struct body body, struct span bytes)
{
    struct body chunked = body;
    size_t len = body_take(&body, bytes), in_chunks = 0;
    uint64_t seed = bytes.len;

    REQUIRE(len == bytes.len || (len < bytes.len && !body_is_open(&body)));
    while (bytes.len > 0)
        in_chunks += body_take(&chunked, take_chunk(&bytes, &seed));
    REQUIRE(in_chunks == len && chunked.state == body.state && chunked.left == body.left);
}

static void check_request(const struct http_request *request, const char *credentials)
{
    struct http_request again;
    AUTO_BUF struct buf out = {0};

    http_write_request(request, credentials, &out);
    struct span head = buf_span(&out);

    REQUIRE(http_head_len(head) == head.len && strlen(head.data) == head.len);
    REQUIRE(count(head, "\r\n") == count(head, "\n") && count(head, "\r\n") == count(head, "\r"));
    REQUIRE(count(head, "\nHost:") == 1);
    REQUIRE(count(head, "\nContent-Length:") + count(head, "\nTransfer-Encoding:") <= 1);
    REQUIRE(count(head, "\nProxy-") == (credentials ? 1 : 0));
    if (credentials) {
        REQUIRE(!http_parse_request(head, &again));
        REQUIRE(strcmp(again.endpoint.name, request->endpoint.name) == 0);
        REQUIRE(again.endpoint.port == request->endpoint.port &&
                again.is_tunnel == request->is_tunnel);
        REQUIRE(again.is_tunnel ||
                (again.body.state == request->body.state && again.body.left == request->body.left));
    }
}

static void check_response(struct span head)
{
    AUTO_BUF struct buf out = {0};

    http_write_response(head, &out);
    REQUIRE(http_head_len(buf_span(&out)) == out.len);
    REQUIRE(http_status(buf_span(&out)) == http_status(head));
    REQUIRE(count(buf_span(&out), "\nConnection:") <= 1);
    REQUIRE(http_status(head) < 200 || count(buf_span(&out), "\nConnection: close") == 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span rest = {(const char *)data, size};
    struct http_request request;

    check_body(body_chunked(), rest);
    struct span head = take_bytes(&rest, http_head_len(rest));

    if (head.len == 0)
        return 0;
    REQUIRE(http_head_len((struct span){head.data, head.len - 1}) == 0);
    if (!http_parse_request(head, &request)) {
        REQUIRE(request.endpoint.port > 0);
        check_request(&request, NULL);
        check_request(&request, "dTpw");
        check_body(request.body, rest);
    }
    if (http_status(head))
        check_response(head);
    return 0;
}
