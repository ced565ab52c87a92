/* Endpoint rules, public addresses, and the caller's own proxy. */
#include "unit.h"

#include "proxy/address.h"
#include "proxy/upstream.h"

static void rule(const char *text, struct buf *out)
{
    char spelled[ENDPOINT_TEXT_SIZE];
    struct error err;
    struct endpoint endpoint;

    if (accepted(endpoint_parse_rule(text, &endpoint, &err), &err, out))
        buf_puts(out, endpoint_format(&endpoint, spelled));
}

/* The input is an endpoint, then rules. */
static void verdict(const char *text, struct buf *out)
{
    struct strings rules = {0};
    struct endpoint endpoint;

    split(text, &rules);
    ck_assert_msg(endpoint_parse(span_of(rules.items[0]), &endpoint), "%s", text);
    strings_remove(&rules, 0);
    buf_puts(out, endpoint_is_allowed(&rules, &endpoint) ? "allowed" : "denied");
    strings_free(&rules);
}

static void ports(const char *text, struct buf *out)
{
    struct port_pair pair;
    struct error err;

    if (accepted(port_pair_parse(text, &pair, &err), &err, out))
        buf_printf(out, "%u:%u", pair.outside, pair.inside);
}

static void expect_global(const char *list, bool global)
{
    struct strings names = {0};

    split(list, &names);
    for (size_t i = 0; i < names.count; i++) {
        struct error err;
        struct endpoint endpoint;

        ck_assert(endpoint_parse_rule(names.items[i], &endpoint, &err) &&
                  endpoint.family != AF_UNSPEC);
        union address address = address_of(&endpoint);

        ck_assert_msg(address_is_global(&address) == global, "%s", names.items[i]);
    }
    strings_free(&names);
}

static void proxy(const char *url, struct buf *out)
{
    char spelled[ENDPOINT_TEXT_SIZE];
    struct upstream upstream;
    struct error err;

    if (accepted(upstream_parse(url, &upstream, &err), &err, out))
        buf_printf(out, "%s %s", endpoint_format(&upstream.endpoint, spelled),
                   upstream.credentials);
    ck_assert(!strstr(buf_text(out), "secret"));
}

/* The input is an endpoint, then no_proxy. */
static void route(const char *text, struct buf *out)
{
    size_t len = strcspn(text, "|");
    struct endpoint endpoint;

    ck_assert_msg(endpoint_parse((struct span){text, len}, &endpoint), "%s", text);
    buf_puts(out, upstream_is_bypassed(text[len] ? text + len + 1 : NULL, &endpoint) ? "direct"
                                                                                     : "proxy");
}

TEST(an_endpoint_has_one_spelling)
{
    static const struct row rows[] = {
        {"Example.COM.", "example.com"},
        {"example.com.:0443", "example.com:443"},
        {"*.Example.com:8080", "*.example.com:8080"},
        {"a_b-c.example", NULL},
        {"2130706433", "127.0.0.1"},
        {"0x7f.1", "127.0.0.1"},
        {"0177.0.0.1.", "127.0.0.1"},
        {"127.1:80", "127.0.0.1:80"},
        {"::1", "[::1]"},
        {"[0:0:0:0:0:0:0:1]:80", "[::1]:80"},
        {"2001:DB8:0::A", "[2001:db8::a]"},
        {"[::ffff:7f00:1]:80", "127.0.0.1:80"},
    };

    expect_rows(rule, rows);
}

TEST(malformed_endpoint_rules_are_refused)
{
    static const struct row rows[] = {
        {"", REFUSED},
        {"*", REFUSED},
        {"*.", REFUSED},
        {"*example.com", REFUSED},
        {"a.*.com", REFUSED},
        {"*.*.com", REFUSED},
        {"*.10.0.0.1", REFUSED},
        {".com", REFUSED},
        {"a..com", REFUSED},
        {"a.com..", REFUSED},
        {"a:", REFUSED},
        {"a:0", REFUSED},
        {"a:65536", REFUSED},
        {"a:80:80", REFUSED},
        {"a b", REFUSED},
        {"u@a", REFUSED},
        {"é.com", REFUSED},
        {"[::1", REFUSED},
        {"[::1]80", REFUSED},
        {"[a.com]", REFUSED},
        {"[fe80::1%lo]", REFUSED},
        {"10.0.0.0/8", REFUSED},
        {"https://a.com", "refused: name the host alone..."},
    };

    expect_rows(rule, rows);
}

TEST(a_name_that_is_too_long_or_holds_a_nul_is_refused)
{
    struct endpoint endpoint;
    char name[400];

    memset(name, 'a', sizeof(name));
    ck_assert(endpoint_parse((struct span){name, 63}, &endpoint));
    ck_assert(!endpoint_parse((struct span){name, 64}, &endpoint));
    for (size_t at = 50; at < sizeof(name); at += 50)
        name[at] = '.';
    ck_assert(endpoint_parse((struct span){name, 253}, &endpoint));
    for (size_t len = 254; len <= sizeof(name); len++)
        ck_assert(!endpoint_parse((struct span){name, len}, &endpoint));
    ck_assert(!endpoint_parse((struct span){"a.com\0.b", 8}, &endpoint));
}

TEST(a_rule_allows_its_own_name_and_ports_alone)
{
    static const struct row rows[] = {
        {"a.com:80|a.com", "allowed"},
        {"A.com.:443|b.com|a.com", "allowed"},
        {"a.com:22|a.com:22", "allowed"},
        {"a.com:22|a.com", "denied"},
        {"a.com:443|a.com:22", "denied"},
        {"a.com|a.com:22", "allowed"}, /* a lookup, which has no port */
        {"a.com:80", "denied"},
        {"x.a.com:80|a.com", "denied"},
        {"a.com.b.com:80|a.com", "denied"},
        {"0x7f000001:80|127.0.0.1", "allowed"},
        {"[0::1]:80|::1", "allowed"},
        {"127.0.0.2:80|127.0.0.1", "denied"},
    };

    expect_rows(verdict, rows);
}

TEST(a_wildcard_matches_subdomains_only)
{
    static const struct row rows[] = {
        {"x.a.com:443|*.a.com", "allowed"},  {"x.y.a.com.:80|*.a.com", "allowed"},
        {"a.com:443|*.a.com", "denied"},     {"xa.com:443|*.a.com", "denied"},
        {"x.a.com.b:443|*.a.com", "denied"}, {"x.a.com:22|*.a.com", "denied"},
    };

    expect_rows(verdict, rows);
}

TEST(a_published_port_defaults_to_the_same_outside)
{
    static const struct row rows[] = {
        {"80", "80:80"},  {"65535:1", NULL},  {"0", REFUSED},         {"80:", REFUSED},
        {":80", REFUSED}, {"65536", REFUSED}, {"123456:80", REFUSED}, {"1:2:3", REFUSED},
    };

    expect_rows(ports, rows);
}

TEST(special_addresses_are_not_global_up_to_their_edges)
{
    expect_global("0.0.0.0|0.255.255.255|10.0.0.0|10.255.255.255|100.64.0.0|100.127.255.255|"
                  "127.0.0.1|127.255.255.255|169.254.0.0|169.254.255.255|172.16.0.0|172.31.255.255|"
                  "192.0.0.255|192.0.2.1|192.88.99.1|192.168.0.0|192.168.255.255|198.18.0.0|"
                  "198.19.255.255|198.51.100.1|203.0.113.1|224.0.0.0|240.0.0.1|255.255.255.255|"
                  "::|::1|fc00::1|fe80::1|fec0::1|ff02::1|100::1|2001::1|2001:1ff::1|2001:db8::1|"
                  "3fff:fff::1|4000::1",
                  false);
    expect_global("1.0.0.0|9.255.255.255|11.0.0.0|100.63.255.255|100.128.0.0|126.255.255.255|"
                  "128.0.0.0|169.253.255.255|169.255.0.0|172.15.255.255|172.32.0.0|192.0.1.0|"
                  "192.167.255.255|192.169.0.0|198.17.255.255|198.20.0.0|223.255.255.255|"
                  "2001:200::1|2001:db9::1|2600::1",
                  true);
}

TEST(an_ipv4_address_inside_ipv6_is_judged_as_itself)
{
    const union address mapped = {
        .v6 = {.sin6_family = AF_INET6, .sin6_addr.s6_addr = {[10] = 0xff, 0xff, 11, 0, 0, 1}}};

    expect_global("::ffff:10.0.0.1|::127.0.0.1|64:ff9b::10.0.0.1|64:ff9b:1::1|2002:7f00:1::",
                  false);
    expect_global("::ffff:11.0.0.1|64:ff9b::11.0.0.1|2002:b00:1::", true);
    ck_assert(address_is_global(&mapped));
}

TEST(a_proxy_url_is_read_and_its_password_never_repeated)
{
    static const struct row rows[] = {
        {"http://proxy.example:3128/", "proxy.example:3128 "},
        {"HTTP://Proxy", "proxy:80 "},
        {"proxy:8080", "proxy:8080 "},
        {"http://[::1]:3128", "[::1]:3128 "},
        {"http://u:p@proxy", "proxy:80 dTpw"},
        {"http://u@proxy", "proxy:80 dTo="},
        {"http://u:%40@proxy", "proxy:80 dTpA"},
        {"http://u:@@proxy", "proxy:80 dTpA"},
        {"socks5://u:secret@proxy", REFUSED},
        {"https://proxy", REFUSED},
        {"http://u:secret@", REFUSED},
        {"http://u:secret@proxy:port", REFUSED},
    };

    expect_rows(proxy, rows);
}

TEST(loopback_and_no_proxy_endpoints_go_direct)
{
    static const struct row rows[] = {
        {"a.com:80", "proxy"},
        {"a.com:80|", "proxy"},
        {"localhost:80", "direct"},
        {"127.9.9.9:80", "direct"},
        {"[::1]:80", "direct"},
        {"127.a.com:80", "proxy"},
        {"a.com:80|*", "direct"},
        {"a.com:80|b.com, A.com", "direct"},
        {"x.a.com:80|a.com", "direct"},
        {"x.a.com:80|.a.com", "direct"},
        {"x.a.com:80|*.a.com", "direct"},
        {"xa.com:80|a.com", "proxy"},
        {"a.com:80|x.a.com", "proxy"},
        {"a.com:80|a.com:80", "direct"},
        {"a.com:80|a.com:81", "proxy"},
        {"10.1.2.3:80|10.1.2.3", "direct"},
        {"10.1.2.3:80|10.1.2.2", "proxy"},
        {"10.127.0.1:80|10.0.0.0/9", "direct"},
        {"10.128.0.1:80|10.0.0.0/9", "proxy"},
        {"[fd00::1]:80|fc00::/7", "direct"},
        {"[fd00::1]:80|0.0.0.0/0", "proxy"},
    };

    expect_rows(route, rows);
}

TEST(a_malformed_mask_in_no_proxy_names_no_address)
{
    static const struct row rows[] = {
        {"11.0.0.1:80|10.0.0.0/", "proxy"},
        {"11.0.0.1:80|10.0.0.0/x", "proxy"},
        {"11.0.0.1:80|10.0.0.0/0x8", "proxy"},
        {"11.0.0.1:80|10.0.0.0/ 8", "proxy"},
    };

    expect_rows(route, rows);
}
