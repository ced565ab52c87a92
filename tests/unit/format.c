/* JSON, endings and hints. */
#include "unit.h"

#include "../fuzz/validate.h"

#include "base/utf8.h"
#include "output/format.h"
#include "output/hints.h"
#include "output/json.h"

#include <signal.h>

#define FFFD UTF8_REPLACEMENT
#define USUAL_RESTRICTIONS                                                                         \
    (RESTRICT_READ_ONLY | RESTRICT_NO_NETWORK | RESTRICT_NO_USERNS | RESTRICT_FILE_SIZE |          \
     RESTRICT_PROCS)

static void json_string(const char *text, struct buf *out)
{
    json_text(out, NULL, text);
}

static void validity(const char *text, struct buf *out)
{
    buf_puts(out, text);
    int lines = json_lines(out);

    buf_truncate(out, 0);
    buf_puts(out, lines < 0 ? "invalid" : "valid");
}

static void find_hints(const struct result *result, unsigned restrictions, const char *text,
                       struct buf *out)
{
    struct capture captures[STREAMS];
    struct strings hints = {0};

    for (size_t i = 0; i < STREAMS; i++)
        capture_init(&captures[i], (struct cap){0, false});
    for (int i = 0; i < 1000; i++)
        capture_add(&captures[STREAM_ERR], span_of("far more than the cap keeps\n"));
    capture_add(&captures[STREAM_ERR], span_of(text));
    hints_guess(result, captures, restrictions, NULL, &hints);
    hints_from_blocked(result, &hints);
    join(&hints, out);
    strings_free(&hints);
    for (size_t i = 0; i < STREAMS; i++)
        capture_free(&captures[i]);
}

/* The first flag that a hint names. */
static void hinted_flag(const char *text, struct buf *out)
{
    struct buf hints = {0};

    find_hints(&(struct result){.status = STATUS_EXITED, .code = 1}, USUAL_RESTRICTIONS, text,
               &hints);
    const char *flag = strstr(buf_text(&hints), "--");

    if (flag)
        buf_add(out, flag, strcspn(flag, " "));
    buf_free(&hints);
}

TEST(the_json_validator_refuses_what_is_not_json)
{
    static const struct row rows[] = {
        {"{\"a\":[1,null,\"\\u00e9\"],\"b\":{}}\n", "valid"},
        {"{}", "invalid"},
        {"[1,]\n", "invalid"},
        {"{\"a\"}\n", "invalid"},
        {"[01]\n", "invalid"},
        {"\"\t\"\n", "invalid"},
        {"\"\\x\"\n", "invalid"},
        {"\"\xc0\x80\"\n", "invalid"},
        {"\"\\ud800\"\n", "invalid"},
        {"\"open\n", "invalid"},
    };

    expect_rows(validity, rows);
}

TEST(json_escapes_what_a_reader_or_a_terminal_would_obey)
{
    static const struct row rows[] = {
        {"", "\"\""},
        {"é😀/", "\"é😀/\""},
        {"\"\\\n\r\t", "\"\\\"\\\\\\n\\r\\t\""},
        {"\033\177\xc2\x9b", "\"\\u001b\\u007f\\u009b\""},
        {"\xe2\x80\xa8\xe2\x80\xa9", "\"\\u2028\\u2029\""},
    };

    expect_rows(json_string, rows);
}

TEST(a_long_string_is_escaped_as_its_parts_are)
{
    struct buf text = {0}, wanted = {0}, out = {0};

    buf_putc(&wanted, '"');
    for (int i = 0; i < 1000; i++) {
        buf_add(&text, "\0\1😀\xe2\x80\xa8\xff\"", 11);
        buf_puts(&wanted, "\\u0000\\u0001😀\\u2028" FFFD "\\\"");
    }
    buf_putc(&wanted, '"');
    json_bytes(&out, NULL, buf_span(&text));
    ck_assert(same_bufs(&out, &wanted));
    buf_free(&text);
    buf_free(&wanted);
    buf_free(&out);
}

TEST(each_maximal_invalid_part_becomes_one_replacement)
{
    static const struct row rows[] = {
        {"\xff", "\"" FFFD "\""},
        {"\xf0\x9f\x98z", "\"" FFFD "z\""},
        {"z\xe2\x82", "\"z" FFFD "\""},
        {"\xc0\xaf", "\"" FFFD FFFD "\""},
        {"\xe0\x9f\xbf", "\"" FFFD FFFD FFFD "\""},
        {"\xed\xa0\x80", "\"" FFFD FFFD FFFD "\""},
        {"\xf4\x90\x80\x80", "\"" FFFD FFFD FFFD FFFD "\""},
    };

    expect_rows(json_string, rows);
}

static void add_character(struct buf *out, uint32_t code)
{
    static const unsigned leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    unsigned more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;

    buf_putc(out, (char)(leads[more] | code >> (6 * more)));
    while (more-- > 0)
        buf_putc(out, (char)(0x80 | (code >> (6 * more) & 0x3f)));
}

TEST(every_character_is_encoded_and_read_back)
{
    struct buf text = {0};

    for (uint32_t code = 0; code <= 0x10ffff; code++) {
        buf_truncate(&text, 0);
        add_character(&text, code);
        struct utf8_unit unit = utf8_first(text.data, text.len);

        if (code >= 0xd800 && code < 0xe000)
            REQUIRE(unit.kind == UTF8_INVALID);
        else
            REQUIRE(unit.code == code && unit.len == text.len && is_utf8(buf_span(&text)));
    }
    buf_free(&text);
}

TEST(a_result_has_every_field)
{
    struct result result = {.status = STATUS_SIGNALED,
                            .code = SIGSEGV,
                            .started_at = 951782400007,
                            .wall_ms = 1,
                            .cpu_ms = 2,
                            .peak_memory = 3,
                            .bytes = {4, 5},
                            .enforcer = ENFORCER_WATCHDOG,
                            .degraded = DEGRADED_FIFOS};
    const struct span texts[] = {{"a\0b", 3}, {"e", 1}};
    struct buf out = {0};

    result.truncated = true;
    strings_add(&result.denied_hosts, "a.com:443");
    strings_add_all(&result.changes.entries, "a/x", "m/y", "d/z");
    format_json(&result, texts, false, NULL, &out);
    expect_text(
        "result", &out,
        "{\"version\":1,\"status\":\"signaled\",\"exit_code\":null,\"signal\":\"SEGV\","
        "\"timed_out\":false,\"truncated\":true,\"started_at\":\"2000-02-29T00:00:00.007Z\","
        "\"stdout\":\"a\\u0000b\",\"stderr\":\"e\",\"stdout_bytes\":4,\"stderr_bytes\":5,"
        "\"wall_ms\":1,\"cpu_ms\":2,\"peak_memory_bytes\":3,\"memory_enforcer\":\"watchdog\","
        "\"error\":null,\"degraded\":[\"fifos\"],\"policy_digest\":null,"
        "\"denied_hosts\":[\"a.com:443\"],\"changes\":[{\"path\":\"/x\",\"change\":\"added\"},"
        "{\"path\":\"/y\",\"change\":\"modified\"},{\"path\":\"/z\",\"change\":\"deleted\"}],...");
    strings_free(&result.changes.entries);
    result_free(&result);
}

TEST(each_ending_has_its_name_exit_status_and_words)
{
    static const struct {
        enum status status;
        int code;
        uint64_t limit;
        const char *expected;
    } rows[] = {
        {STATUS_EXITED, 124, 0, "exited 124 exit 124"},
        {STATUS_SIGNALED, SIGKILL, 0, "signaled 137 signal KILL"},
        {STATUS_TIMEOUT, 0, 5000, "timeout 124 timed out after 5s"},
        {STATUS_MEMORY, 0, 64 * MIB, "memory 137 memory limit of 64M exceeded"},
        {STATUS_CPU, 0, 1000, "cpu 124 CPU time limit of 1s exceeded"},
        {STATUS_PROCS, 0, 9, "procs 137 process limit of 9 exceeded"},
        {STATUS_IDLE, 0, 500, "idle 124 no output for 500ms"},
        {STATUS_CANCELLED, SIGINT, 0, "cancelled 130 cancelled"},
        {STATUS_ERROR, 127, 0, "error 127 error"},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        struct result result = {
            .status = rows[i].status, .code = rows[i].code, .limit = rows[i].limit};
        struct buf out = {0};

        buf_printf(&out, "%s %d ", status_name(result.status), result_exit_status(&result));
        result_describe(&result, &out);
        expect_text("ending", &out, rows[i].expected);
    }
}

TEST(a_note_stays_one_harmless_line)
{
    static const struct row rows[] = {
        {"é", "sbxrun: é\n"},
        {"a\n\033[2J\xff\xc2\x9b", "sbxrun: a\\x0a\\x1b[2J\\xff\\xc2\\x9b\n"}};

    expect_rows(format_note, rows);
}

TEST(a_hint_names_the_flag_for_the_restriction_that_was_hit)
{
    static const struct row rows[] = {
        {"touch: cannot touch 'x': Read-only file system", "--write"},
        {"curl: (6) Could not resolve host: a.com", "--allow-host"},
        {"OSError: [Errno 101] Network is unreachable", "--allow-host"},
        {"unshare: unshare failed: Operation not permitted", "--permit"},
        {"write error: File too large", "--file-size"},
        {"bash: fork: retry: Resource temporarily unavailable", "--procs"},
        {"1 test failed", ""},
    };

    expect_rows(hinted_flag, rows);
}

TEST(no_hint_follows_success_or_names_an_absent_restriction)
{
    struct buf out = {0};

    find_hints(&(struct result){.status = STATUS_EXITED}, USUAL_RESTRICTIONS, "EROFS", &out);
    find_hints(&(struct result){.status = STATUS_ERROR}, USUAL_RESTRICTIONS, "EROFS", &out);
    find_hints(&(struct result){.status = STATUS_TIMEOUT}, RESTRICT_READ_ONLY, "ENETUNREACH", &out);
    expect_text("hints", &out, "");
}

TEST(a_refused_endpoint_is_hinted_in_place_of_a_guess)
{
    struct result result = {.status = STATUS_EXITED, .code = 1};
    struct buf out = {0};

    find_hints(&result, RESTRICT_PROXY_ONLY, "dial tcp", &out);
    expect_text("guess", &out, "only allowed hosts and ports can be reached...");
    blocked_add(&result.blocked, &(struct block){.target = "a.com:443", .reason = "not allowed"});
    find_hints(&result, RESTRICT_PROXY_ONLY, "dial tcp", &out);
    expect_text("refusal", &out, "the proxy refused a.com:443: not allowed");
    result_free(&result);
}
