/* Values, endpoint rules and proxy variables: what is accepted has one spelling, which reads back.
 */
#include "property.h"

#include "base/alloc.h"
#include "output/result.h"
#include "policy/value.h"
#include "proxy/address.h"
#include "proxy/upstream.h"

static void check_quantities(const char *text)
{
    struct buf spelled = {0};
    uint64_t value, again;
    struct pty_size size;
    struct error err;
    struct cap cap;

    if (value_duration(text, &value, &err) && value != UNLIMITED) {
        describe_duration(value, &spelled);
        REQUIRE(value_duration(buf_text(&spelled), &again, &err) && again == value);
        REQUIRE((value > 0) == (strpbrk(text, "123456789") != NULL));
    }
    if (value_size(text, &value, &err)) {
        REQUIRE(value <= INT64_MAX || strcasecmp(text, "none") == 0);
        REQUIRE(value_cap(text, &cap, &err) && cap.size == value && !cap.in_chars);
    }
    if (value_cap(text, &cap, &err))
        REQUIRE(!cap.in_chars || strcasestr(text, "chars"));
    if (value_number(text, 1, INT64_MAX, &value, &err))
        REQUIRE(value == strtoull(text, NULL, 10));
    if (value_pty_size(text, &size, &err))
        REQUIRE(size.columns == strtoul(text, NULL, 10) && size.rows > 0 &&
                size.rows <= UINT16_MAX);
    if (value_name(text, &err))
        REQUIRE(*text && !strchr(".-", *text) && !strpbrk(text, "/: \n"));
    buf_free(&spelled);
}

static void check_rule(const char *text)
{
    char spelled[ENDPOINT_TEXT_SIZE];
    struct strings rules = {0};
    struct endpoint rule, again;
    struct error err;

    if (!endpoint_parse_rule(text, &rule, &err))
        return;
    REQUIRE(endpoint_parse_rule(endpoint_format(&rule, spelled), &again, &err));
    REQUIRE(strcmp(again.name, rule.name) == 0 && again.port == rule.port);
    REQUIRE(again.family == rule.family);
    strings_add(&rules, text);
    again.port = rule.port ? rule.port : 443;
    if (rule.name[0] == '*')
        again.name[0] = 'a';
    REQUIRE(endpoint_is_allowed(&rules, &again));
    if (rule.family != AF_UNSPEC) {
        union address address = address_of(&rule);

        REQUIRE(address_to_endpoint(&address.any, 0, &again) && strcmp(again.name, rule.name) == 0);
        REQUIRE(!endpoint_is_loopback(&rule) || !address_is_global(&address));
    }
    again.port = rule.port == 22 ? 23 : 22;
    REQUIRE(!endpoint_is_allowed(&rules, &again));
    strings_free(&rules);
}

static void check_proxy_variables(const char *text)
{
    static const struct endpoint name = {"a.example", AF_UNSPEC, 80},
                                 v4 = {"10.1.2.3", AF_INET, 80}, v6 = {"fd00::1", AF_INET6, 80};
    struct upstream upstream;
    struct port_pair pair;
    struct error err;

    if (upstream_parse(text, &upstream, &err))
        REQUIRE(upstream.endpoint.port > 0 && !strpbrk(upstream.credentials, " \r\n"));
    if (port_pair_parse(text, &pair, &err))
        REQUIRE(pair.inside > 0 && pair.outside == strtoul(text, NULL, 10));
    REQUIRE(!upstream_is_bypassed(text, &name) || strchr(text, '*') || strcasestr(text, "example"));
    REQUIRE(!upstream_is_bypassed(text, &v4) || strpbrk(text, "*0123456789"));
    REQUIRE(!upstream_is_bypassed(text, &v6) || strpbrk(text, "*0123456789"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xstrndup((const char *)data, size);

    check_quantities(text);
    check_rule(text);
    check_proxy_variables(text);
    free(text);
    return 0;
}
