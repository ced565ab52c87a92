/* The heads and bodies that pass through the proxy. */
#include "unit.h"

#include "proxy/http.h"

#define GET "GET http://a.com/ HTTP/1.1\r\n"
#define CLOSE "Connection: close\r\n\r\n"

static void forward(const char *head, const char *credentials, struct buf *out)
{
    struct http_request request;
    const char *wrong = http_parse_request(span_of(head), &request);

    if (wrong)
        buf_printf(out, "refused: %s", wrong);
    else
        http_write_request(&request, credentials, out);
}

static void to_server(const char *head, struct buf *out)
{
    forward(head, NULL, out);
}

static void to_proxy(const char *head, struct buf *out)
{
    forward(head, "dTpw", out);
}

static void first_head(const char *bytes, struct buf *out)
{
    buf_add(out, bytes, http_head_len(span_of(bytes)));
}

static void response(const char *head, struct buf *out)
{
    buf_printf(out, "%u ", http_status(span_of(head)));
    http_write_response(span_of(head), out);
}

/* The body's state, then what was left. Byte by byte, it must come to the same. */
static void take_body(struct body body, const char *bytes, struct buf *out)
{
    struct body slow = body;
    size_t len = body_take(&body, span_of(bytes)), slow_len = 0;

    for (const char *at = bytes; *at; at++)
        slow_len += body_take(&slow, (struct span){at, 1});
    ck_assert(slow_len == len && slow.state == body.state);
    if (body_is_open(&body))
        buf_printf(out, "open|%s", bytes + len);
    else
        buf_printf(out, "%s|%s", body.state == BODY_ENDED ? "ended" : "broken", bytes + len);
}

static void chunked(const char *bytes, struct buf *out)
{
    take_body(body_chunked(), bytes, out);
}

static void request_body(const char *bytes, struct buf *out)
{
    size_t len = http_head_len(span_of(bytes));
    struct http_request request;

    ck_assert_ptr_null(http_parse_request((struct span){bytes, len}, &request));
    take_body(request.body, bytes + len, out);
}

TEST(a_head_ends_at_its_first_empty_line)
{
    static const struct row rows[] = {
        {"", ""},
        {"A\r\nB\r\n", ""},
        {"A\r\n\r", ""},
        {"A\r\n\r\nB\r\n\r\n", "A\r\n\r\n"},
        {"A\n\nB", "A\n\n"},
        {"A\r\n \r\n", ""},
    };

    expect_rows(first_head, rows);
}

TEST(a_server_gets_the_checked_host_and_no_connection_headers)
{
    static const struct row rows[] = {
        {GET "hOST: b.com\r\nAccept: */*\r\n\r\n",
         "GET / HTTP/1.1\r\nHost: a.com\r\nAccept: */*\r\n" CLOSE},
        {GET
         "Proxy-Authorization: x\r\nConnection: upgrade\r\nUpgrade: h2c\r\nKeep-Alive: 5\r\n\r\n",
         "GET / HTTP/1.1\r\nHost: a.com\r\n" CLOSE},
        {"GET HTTP://A.com:81?q#f HTTP/1.0\nA: b\n\n",
         "GET /?q HTTP/1.0\r\nHost: a.com:81\r\nA: b\r\n" CLOSE},
        {"GET http://[::1]#@b.com/ HTTP/1.1\r\n\r\n", "GET / HTTP/1.1\r\nHost: [::1]\r\n" CLOSE},
    };

    expect_rows(to_server, rows);
}

TEST(fields_that_connection_names_are_dropped_unless_they_frame_the_body)
{
    static const struct row requests[] = {
        {GET "X: 1\r\nConnection: y ,, x\r\nXy: 2\r\nconnection:Z\r\nz: 3\r\nY: 4\r\nTE: a\r\n\r\n",
         "GET / HTTP/1.1\r\nHost: a.com\r\nXy: 2\r\n" CLOSE},
        {GET "Connection: content-length, host\r\nContent-Length: 1\r\n\r\n",
         "GET / HTTP/1.1\r\nHost: a.com\r\nContent-Length: 1\r\n" CLOSE},
    };
    static const struct row responses[] = {
        {"HTTP/1.1 200 OK\r\nConnection: x, transfer-encoding\r\nX: 1\r\n"
         "Transfer-Encoding: chunked\r\n\r\n",
         "200 HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n" CLOSE},
        {"HTTP/1.1 103 Hints\r\nConnection: x\r\nX: 1\r\nLink: a\r\n\r\n",
         "103 HTTP/1.1 103 Hints\r\nLink: a\r\n\r\n"},
    };

    expect_rows(to_server, requests);
    expect_rows(response, responses);
}

TEST(only_a_whole_offer_of_websocket_is_passed_on)
{
    static const struct row rows[] = {
        {GET "Connection: keep-alive, Upgrade\r\nUpgrade: h2c, WebSocket\r\n\r\n",
         "GET / HTTP/1.1\r\nHost: a.com\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"},
        {GET "Upgrade: websocket\r\n\r\n", "GET / HTTP/1.1\r\nHost: a.com\r\n" CLOSE},
        {GET "Connection: upgrade\r\nUpgrade: websocket\r\nContent-Length: 1\r\n\r\n",
         "GET / HTTP/1.1\r\nHost: a.com\r\nContent-Length: 1\r\n" CLOSE},
        {"GET http://a.com/ HTTP/1.0\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n",
         "GET / HTTP/1.0\r\nHost: a.com\r\n" CLOSE},
    };

    expect_rows(to_server, rows);
}

TEST(another_proxy_gets_the_whole_url_and_its_own_credentials)
{
    static const struct row rows[] = {
        {GET "Proxy-Authorization: x\r\n\r\n",
         GET "Host: a.com\r\nConnection: close\r\nProxy-Authorization: Basic dTpw\r\n\r\n"},
        {"CONNECT A.com.:80 HTTP/1.0\r\nA: b\r\n\r\n",
         "CONNECT a.com:80 HTTP/1.1\r\nHost: a.com:80\r\nProxy-Authorization: Basic dTpw\r\n\r\n"},
    };

    expect_rows(to_proxy, rows);
}

TEST(a_request_that_could_be_read_two_ways_is_refused)
{
    static const struct row rows[] = {
        {"\r\n", REFUSED},
        {"GET / HTTP/1.1\r\n\r\n", "refused: this is a proxy..."},
        {"GET https://a.com/ HTTP/1.1\r\n\r\n", REFUSED},
        {"GET http:/// HTTP/1.1\r\n\r\n", REFUSED},
        {"GET http://a.com@b.com/ HTTP/1.1\r\n\r\n", REFUSED},
        {"GET http://a.com\\.b.com/ HTTP/1.1\r\n\r\n", REFUSED},
        {"GET http://a.com/ HTTP/2.0\r\n\r\n", REFUSED},
        {"GET http://a.com/a b HTTP/1.1\r\n\r\n", REFUSED},
        {"GET http://a.com/\t HTTP/1.1\r\n\r\n", REFUSED},
        {"GET http://a.com/\r HTTP/1.1\r\n\r\n", REFUSED},
        {"CONNECT a.com HTTP/1.1\r\n\r\n", REFUSED},
        {GET "Host : b.com\r\n\r\n", REFUSED},
        {GET "A: b\r\n folded: c\r\n\r\n", REFUSED},
        {GET "A: b\rHost: c\r\n\r\n", REFUSED},
        {GET "NoColon\r\n\r\n", REFUSED},
        {GET "Content-Length: 1\r\nContent-Length: 1\r\n\r\n", REFUSED},
        {GET "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", REFUSED},
        {GET "Content-Length: +1\r\n\r\n", REFUSED},
        {GET "Content-Length:\r\n\r\n", REFUSED},
        {GET "Content-Length: 18446744073709551617\r\n\r\n", REFUSED},
        {GET "Transfer-Encoding: gzip, chunked\r\n\r\n", REFUSED},
        {"PUT http://a.com/ HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n", REFUSED},
    };

    expect_rows(to_server, rows);
}

TEST(a_second_request_is_not_part_of_the_first_ones_body)
{
    static const struct row rows[] = {
        {GET "\r\nGET", "ended|GET"},
        {GET "Content-Length: 0\r\n\r\nGET", "ended|GET"},
        {GET "content-length:\t3 \r\n\r\nabcGET", "ended|GET"},
        {GET "Content-Length: 4\r\n\r\nabc", "open|"},
        {GET "Transfer-Encoding: Chunked\r\n\r\n0\r\n\r\nGET", "ended|GET"},
    };

    expect_rows(request_body, rows);
}

TEST(chunks_are_framed_strictly)
{
    static const struct row rows[] = {
        {"A\r\n0123456789\r\n1;x=y\r\n\n\r\n00\r\nT: v\r\n\r\nGET", "ended|GET"},
        {"5\r\n0\r\n\r\n", "open|"},
        {"0\r\n", "open|"},
        {"\r\n", "broken|\r\n"},
        {"1\na", "broken|\na"},
        {"1 \r\n", "broken| \r\n"},
        {"0x1\r\n", "broken|x1\r\n"},
        {"-1\r\n", "broken|-1\r\n"},
        {"1;\nb", "broken|\nb"},
        {"1\r\nab", "broken|b"},
        {"1\r\na\n", "broken|\n"},
        {"0\r\n\n", "broken|\n"},
        {"0\r\nT\rx", "broken|x"},
        {"10000000000000000\r\n", "broken|..."},
    };

    expect_rows(chunked, rows);
}

TEST(a_response_tells_the_client_to_close)
{
    static const struct row rows[] = {
        {"HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nA: b\r\n\r\n",
         "200 HTTP/1.1 200 OK\r\nA: b\r\n" CLOSE},
        {"HTTP/1.0 404\n\n", "404 HTTP/1.0 404\r\n" CLOSE},
        {"SSH-2.0 200\r\n\r\n", "0 ..."},
        {"HTTP/1.1 2000 OK\r\n\r\n", "0 ..."},
        {"HTTP/1.1 OK\r\n\r\n", "0 ..."},
    };

    expect_rows(response, rows);
}

TEST(a_refusal_gives_its_true_length)
{
    struct buf out = {0};

    http_write_refusal("403 Forbidden", "no", &out);
    expect_text("no", &out,
                "HTTP/1.1 403 Forbidden\r\nContent-Type: text/plain\r\nContent-Length: 11\r\n" CLOSE
                "sbxrun: no\n");
}
