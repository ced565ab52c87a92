#include "proxy/http.h"

#include "base/alloc.h"

#include <ctype.h>
#include <strings.h>

#define SCHEME "http://"
#define LONGEST_LENGTH 18
#define CLOSE "Connection: close\r\n"
#define UPGRADE "Connection: Upgrade\r\nUpgrade: websocket\r\n"

/* The members of a field's comma-separated list, sorted, since a head can hold thousands. */
struct list {
    struct span *members;
    size_t count;
};

static struct span drop(struct span text, size_t len)
{
    return (struct span){text.data + len, text.len - len};
}

/* Takes the text up to the first of some bytes from the front. That byte stays. */
static struct span take_until(struct span *text, const char *ends)
{
    struct span front = {text->data, 0};

    while (front.len < text->len &&
           (!front.data[front.len] || !strchr(ends, front.data[front.len])))
        front.len++;
    *text = drop(*text, front.len);
    return front;
}

static struct span take_word(struct span *text, const char *ends)
{
    struct span word = take_until(text, ends);

    *text = drop(*text, text->len > 0);
    return word;
}

static struct span take_line(struct span *text)
{
    struct span line = take_word(text, "\n");

    line.len -= line.len > 0 && line.data[line.len - 1] == '\r';
    return line;
}

static struct span trim(struct span text)
{
    while (text.len > 0 && isblank((unsigned char)text.data[0]))
        text = drop(text, 1);
    while (text.len > 0 && isblank((unsigned char)text.data[text.len - 1]))
        text.len--;
    return text;
}

static bool begins(struct span text, const char *word)
{
    return text.len >= strlen(word) && strncasecmp(text.data, word, strlen(word)) == 0;
}

static bool is(struct span text, const char *word)
{
    return text.len == strlen(word) && begins(text, word);
}

static bool is_token(struct span text)
{
    for (size_t i = 0; i < text.len; i++)
        if (!isalnum((unsigned char)text.data[i]) &&
            (!text.data[i] || !strchr("!#$%&'*+-.^_`|~", text.data[i])))
            return false;
    return text.len > 0;
}

static bool has_control(struct span text)
{
    for (size_t i = 0; i < text.len; i++)
        if (iscntrl((unsigned char)text.data[i]) && text.data[i] != '\t')
            return true;
    return false;
}

static bool read_decimal(struct span text, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < text.len; i++) {
        if (!isdigit((unsigned char)text.data[i]) || i == LONGEST_LENGTH)
            return false;
        *number = *number * 10 + (uint64_t)(text.data[i] - '0');
    }
    return text.len > 0;
}

static int compare_members(const void *first, const void *second)
{
    const struct span *a = first, *b = second;

    if (a->len != b->len)
        return a->len < b->len ? -1 : 1;
    return strncasecmp(a->data, b->data, a->len);
}

/* Joins all the fields of that name. */
static struct list list_read(struct span fields, const char *name)
{
    struct list list = {0};

    for (struct span line; (line = take_line(&fields)).len > 0;) {
        if (!is(take_word(&line, ":"), name))
            continue;
        while (line.len > 0) {
            list.members = xgrow(list.members, list.count, sizeof(*list.members));
            list.members[list.count++] = trim(take_word(&line, ","));
        }
    }
    if (list.members)
        qsort(list.members, list.count, sizeof(*list.members), compare_members);
    return list;
}

static bool list_has(const struct list *list, struct span member)
{
    return list->members &&
           bsearch(&member, list->members, list->count, sizeof(member), compare_members);
}

static void list_free(struct list *list)
{
    free(list->members);
}

static bool field_lists(struct span fields, const char *name, const char *member)
{
    AUTO(list_free) struct list list = list_read(fields, name);

    return list_has(&list, (struct span){member, strlen(member)});
}

size_t http_head_len(struct span bytes)
{
    struct span rest = bytes;

    while (rest.len > 0 && memchr(rest.data, '\n', rest.len))
        if (take_line(&rest).len == 0)
            return bytes.len - rest.len;
    return 0;
}

static const char *parse_target(struct span target, struct http_request *request)
{
    if (request->is_tunnel) {
        if (!endpoint_parse(target, &request->endpoint) || !request->endpoint.port)
            return "CONNECT needs HOST:PORT";
        return NULL;
    }
    if (!begins(target, SCHEME))
        return "this is a proxy; ask it for a whole http:// URL, or use CONNECT for https";
    target = drop(target, strlen(SCHEME));
    if (!endpoint_parse(take_until(&target, "/?#"), &request->endpoint))
        return "the URL has no valid host";
    if (!request->endpoint.port)
        request->endpoint.port = 80;
    request->path = take_until(&target, "#");
    return NULL;
}

static const char *parse_fields(struct span fields, struct body *body)
{
    bool framed = false;

    for (struct span value; (value = take_line(&fields)).len > 0;) {
        struct span name = take_until(&value, ":");
        bool counted = is(name, "Content-Length");
        uint64_t len;

        if (!is_token(name) || value.len == 0 || has_control(value))
            return "a header line is malformed";
        if (!counted && !is(name, "Transfer-Encoding"))
            continue;
        value = trim(drop(value, 1));
        if (!framed && counted && read_decimal(value, &len))
            *body = body_counted(len);
        else if (!framed && !counted && is(value, "chunked"))
            *body = body_chunked();
        else
            return "the length of the body is unclear";
        framed = true;
    }
    return NULL;
}

/* RFC 9110, 7.8. A WebSocket handshake has no body. */
static bool asks_for_websocket(const struct http_request *request)
{
    if (request->is_tunnel || !is(request->version, "HTTP/1.1") || body_is_open(&request->body))
        return false;
    return field_lists(request->fields, "Connection", "upgrade") &&
           field_lists(request->fields, "Upgrade", "websocket");
}

const char *http_parse_request(struct span head, struct http_request *request)
{
    struct span line = take_line(&head);
    bool clean = !has_control(line) && !memchr(line.data, '\t', line.len);

    *request =
        (struct http_request){.method = take_word(&line, " "), .fields = head, .path = {"", 0}};
    struct span target = take_word(&line, " ");

    request->version = line;
    request->is_tunnel = is(request->method, "CONNECT");
    if (!clean || !is_token(request->method) || !(is(line, "HTTP/1.1") || is(line, "HTTP/1.0")))
        return "not an HTTP/1 request";
    const char *wrong = parse_target(target, request);

    if (!wrong)
        wrong = parse_fields(head, &request->body);
    if (!wrong && request->body.state == BODY_SIZE_START && is(line, "HTTP/1.0"))
        wrong = "HTTP/1.0 has no chunks";
    request->is_upgrade = !wrong && asks_for_websocket(request);
    return wrong;
}

/* Whether a field concerns one connection alone: RFC 9110, 7.6.1. */
static bool is_hop_by_hop(struct span name, const struct list *connection_options)
{
    /* The body passes as it is framed. Without these, it would be read as another message. */
    if (is(name, "Content-Length") || is(name, "Transfer-Encoding"))
        return false;
    return is(name, "Connection") || is(name, "Keep-Alive") || is(name, "TE") ||
           is(name, "Upgrade") || begins(name, "Proxy-") || list_has(connection_options, name);
}

/* Copies the header fields, but for Host and those that are hop-by-hop. */
static void write_fields(struct span fields, struct buf *out)
{
    AUTO(list_free) struct list options = list_read(fields, "Connection");

    for (struct span line; (line = take_line(&fields)).len > 0;) {
        struct span rest = line, name = take_until(&rest, ":");

        if (is(name, "Host") || is_hop_by_hop(name, &options))
            continue;
        buf_add(out, line.data, line.len);
        buf_puts(out, "\r\n");
    }
}

void http_write_request(const struct http_request *request, const char *credentials,
                        struct buf *out)
{
    struct span path = request->path;
    struct endpoint endpoint = request->endpoint;
    char name[ENDPOINT_TEXT_SIZE];

    if (!request->is_tunnel && endpoint.port == 80)
        endpoint.port = 0;
    endpoint_format(&endpoint, name);
    if (request->is_tunnel) {
        buf_printf(out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", name, name);
    } else {
        buf_printf(out, "%.*s %s%s%s%.*s %.*s\r\nHost: %s\r\n", (int)request->method.len,
                   request->method.data, credentials ? SCHEME : "", credentials ? name : "",
                   begins(path, "/") ? "" : "/", (int)path.len, path.data,
                   (int)request->version.len, request->version.data, name);
        write_fields(request->fields, out);
        buf_puts(out, request->is_upgrade ? UPGRADE : CLOSE);
    }
    if (credentials && *credentials)
        buf_printf(out, "Proxy-Authorization: Basic %s\r\n", credentials);
    buf_puts(out, "\r\n");
}

unsigned http_status(struct span head)
{
    struct span line = take_line(&head);
    uint64_t status;

    if (!begins(take_word(&line, " "), "HTTP/1.") || !read_decimal(take_word(&line, " "), &status))
        return 0;
    return status <= 999 ? (unsigned)status : 0;
}

void http_write_response(struct span head, struct buf *out)
{
    unsigned status = http_status(head);
    struct span line = take_line(&head);

    buf_add(out, line.data, line.len);
    buf_puts(out, "\r\n");
    write_fields(head, out);
    if (status == HTTP_SWITCHING_PROTOCOLS && field_lists(head, "Upgrade", "websocket"))
        buf_puts(out, UPGRADE);
    else if (status / 100 != 1)
        buf_puts(out, CLOSE);
    buf_puts(out, "\r\n");
}

void http_write_refusal(const char *status, const char *why, struct buf *out)
{
    buf_printf(out,
               "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\nConnection: "
               "close\r\n\r\nsbxrun: %s\n",
               status, strlen("sbxrun: \n") + strlen(why), why);
}
