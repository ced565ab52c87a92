/* Policy files: how they are read, their mistakes, and their canonical text. */
#include "unit.h"

#include "../fuzz/policy.h"

#define VERSION_LINE "version = 1\n"

static bool load(struct span file, struct policy *policy, struct error *err)
{
    policy_init(policy);
    return policy_parse(policy, file, "ci.policy", "/repo/ci", err) && policy_finish(policy, err);
}

/* The canonical text after its first line, or the error. */
static void print_bytes(struct span file, struct buf *out)
{
    struct policy policy;
    struct error err;

    if (load(file, &policy, &err)) {
        canonical_text(&policy, out);
        ck_assert(starts_with(buf_text(out), VERSION_LINE));
        buf_drop(out, strlen(VERSION_LINE));
    } else {
        buf_puts(out, err.text);
    }
    policy_free(&policy);
}

static void printed(const char *file, struct buf *out)
{
    print_bytes(span_of(file), out);
}

static void add_unit(uint32_t unit, size_t width, bool big_endian, struct buf *out)
{
    for (size_t i = 0; i < width; i++)
        buf_putc(out, (char)(unit >> 8 * (big_endian ? width - 1 - i : i)));
}

/* The input is a named sandbox's policy, then a command's own. */
static void merged(const char *text, struct buf *out)
{
    size_t len = strcspn(text, "|");
    struct policy base, own;
    struct error err;

    ck_assert(load((struct span){text, len}, &base, &err) &&
              load(span_of(text + len + 1), &own, &err));
    if (accepted(policy_merge(&base, &own, &err), &err, out))
        canonical_text(&base, out);
    policy_free(&base);
    policy_free(&own);
}

/* Users store these texts and digests. If this test fails, change the code, never the table. */
TEST(canonical_texts_and_digests_never_change)
{
    static const struct {
        const char *file, *text, *digest;
    } rows[] = {
        {"", "version = 1\n",
         "sha256:dbab12665d98aef021ba64953c61b0ed8a908cfb56a1c01e2fcb4b052b71a2a1"},
        {"timeout = 2m\nprocs = 4096\nnet = no\njson = yes\nmax-output = 4000\nkill-after = 1\n"
         "scrollback = 1M\npty-size = 80x24\n",
         "version = 1\n",
         "sha256:dbab12665d98aef021ba64953c61b0ed8a908cfb56a1c01e2fcb4b052b71a2a1"},
        {"timeout = 1m30s\nmemory = 1.5G\nwrite = ../out\nwrite = /repo/out/\nhide = ~/.env*\n"
         "env = B=1\nenv = CI_*\nenv = B=2\nallow-host = *.Example.com.\n"
         "allow-host = 0x7f.1:5432\n",
         "version = 1\nallow-host = *.example.com\nallow-host = 127.0.0.1:5432\nenv = B=2\n"
         "env = CI_*\nhide = ~/.env*\nmemory = 1610612736\ntimeout = 90000ms\n"
         "write = /repo/out\n",
         "sha256:a0e86559b7013f4169024919437acc4d0f429ca132996281ef269a23af93b715"},
        {"env = \"A=a b#\\\"\\\\\\n\\r\\t\\x01\\xff\\xc3\\xa9\"\nenv = B=it's\n",
         "version = 1\nenv = \"A=a b#\\\"\\\\\\n\\r\\t\\x01\\xffé\"\nenv = \"B=it's\"\n",
         "sha256:effd9a5bcc5696e073fa693980c23332aff04ffef5b65585e7aead643b6f7f80"},
        {"interactive = yes\nnet = yes\n",
         "version = 1\ninteractive = yes\nmax-output = none\nnet = yes\npty = yes\n"
         "timeout = none\n",
         "sha256:7f6ff7b480ea81732ff15af85d2735a5dff2707bffb0b22a5bef96d1a18490c0"},
        {"stream = yes\nmax-output = 4000\nnormalize = yes\n",
         "version = 1\nclean = yes\nmax-output = 4000\nnormalize = yes\nstream = yes\n",
         "sha256:f794c73703f8f787356256aa69080bfd255449462008389e706f82ffd832a140"},
        {"scratch = /s\nscratch-at = /w\nchdir = /w/a\nread = /r\noverlay = /usr\n"
         "permit = userns,perf,mounts\npublish = 80\nallow-host = ::1\nallow-grants = yes\n"
         "strict = yes\nprocs = 64\nfile-size = 1K\nlifetime = 1h\nmemory-enforcer = watchdog\n",
         "version = 1\nallow-grants = yes\nallow-host = [::1]\nchdir = /w/a\nfile-size = 1024\n"
         "lifetime = 3600000ms\nmemory-enforcer = watchdog\noverlay = /usr\npermit = mounts\n"
         "permit = perf\npermit = userns\nprocs = 64\npublish = 80:80\nread = /r\nscratch = /s\n"
         "scratch-at = /w\nstrict = yes\n",
         "sha256:15f2892dd824701c3c638a926840e22f65ecd362819b1a88cd71404d958d56f5"},
        {"max-output = 900chars\nkeep = tail\nmerge = yes\nquiet = yes\nkill-after = 0\n"
         "cpu-time = 2\nidle-timeout = 3\ninherit-env = yes\nno-stdin = yes\nno-shell = yes\n"
         "shell = sh\npty-size = 132x50\nresult = /j\nsave-output = /o\nscrollback = 2K\n",
         "version = 1\ncpu-time = 2000ms\nidle-timeout = 3000ms\ninherit-env = yes\n"
         "keep = tail\nkill-after = 0ms\nmax-output = 900chars\nmerge = yes\nno-shell = yes\n"
         "no-stdin = yes\npty-size = 132x50\nquiet = yes\nresult = /j\nsave-output = /o\n"
         "scrollback = 2048\nshell = sh\n",
         "sha256:b6f0e3f16d7941b660d6e8a9c63d40e96d00e2507be4f71fada8c2938fb1b9d5"},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        char digest[DIGEST_SIZE];
        struct policy policy;
        struct buf text = {0};
        struct error err;

        ck_assert_msg(load(span_of(rows[i].file), &policy, &err), "%s", err.text);
        canonical_text(&policy, &text);
        expect_text(rows[i].file, &text, rows[i].text);
        canonical_digest(&policy, digest);
        ck_assert_str_eq(digest, rows[i].digest);
        policy_free(&policy);
    }
}

TEST(a_wrong_digest_is_refused_with_the_actual_one)
{
    struct error err;

    ck_assert(digest_check("sha256:ab", NULL, &err) &&
              digest_check("sha256:ab", "SHA256:AB", &err));
    ck_assert(!digest_check("sha256:ab", "", &err) && !digest_check("sha256:ab", "sha256:a", &err));
    ck_assert_ptr_nonnull(strstr(err.text, "sha256:ab"));
}

TEST(a_file_is_read_as_people_save_it)
{
    static const char *const files[] = {
        "net = yes\nprocs = 9\n",
        "net=yes\nprocs=9",
        "\xef\xbb\xbfnet = yes\r\nprocs = 9\r\n",
        "net = yes\rprocs = 9\r",
        "net = yes\r\nprocs = 9\r\n\x1a",
        "\n \tNET\t=  True \n\nProcs = \"9\" \n",
        "# why\nnet = yes # because\n  # procs = 1\nprocs = 9\t#\n",
        "net\xc2\xa0=\xc2\xa0yes\xe2\x80\x8b\nprocs = 9",
        "version = 1\nprocs = 1\nprocs = 9\nno-net = no\n",
    };

    for (size_t i = 0; i < COUNT(files); i++) {
        struct buf out = {0};

        printed(files[i], &out);
        expect_text(files[i], &out, "net = yes\nprocs = 9\n");
    }
}

TEST(utf16_and_utf32_are_read_with_or_without_a_mark)
{
    for (unsigned form = 0; form < 8; form++) {
        size_t width = form & 1 ? 4 : 2;
        bool big_endian = form & 2;
        struct buf file = {0}, out = {0};

        if (form & 4)
            add_unit(0xfeff, width, big_endian, &file);
        for (const char *at = "net = no\r\nenv = A=\xe9"; *at; at++)
            add_unit((unsigned char)*at, width, big_endian, &file);
        if (width == 2)
            add_unit(0xd83d, width, big_endian, &file);
        add_unit(width == 2 ? 0xde00 : 0x1f600, width, big_endian, &file);
        print_bytes(buf_span(&file), &out);
        expect_text("wide", &out, "env = \"A=é😀\"\n");
        print_bytes((struct span){file.data, file.len - 1}, &out);
        expect_text("cut short", &out, "ci.policy:2: this line holds bytes that are not text...");
        add_unit(0xdc00, width, big_endian, &file);
        add_unit('\n', width, big_endian, &file);
        print_bytes(buf_span(&file), &out);
        expect_text("surrogate", &out, "ci.policy:2: this line holds bytes that are not text...");
        buf_free(&file);
    }
}

TEST(values_keep_what_is_quoted_and_paths_start_at_the_file)
{
    static const struct row rows[] = {
        {"env = A=b#c d # e", "env = \"A=b#c d\"\n"},
        {"env = \"A= # \\x41\\t\" # b", "env = \"A= # A\\t\"\n"},
        {"env = A=\\n", "env = \"A=\\\\n\"\n"},
        {"write = out//./x/", "write = /repo/ci/out/x\n"},
        {"write = ..", "write = /repo\n"},
        {"write = link/..", "write = /repo/ci/link/..\n"},
        {"read = ~/", "read = ~\n"},
        {"read = ./~x", "read = /repo/ci/~x\n"},
        {"shell = zsh", "shell = zsh\n"},
        {"shell = ./sh", "shell = /repo/ci/sh\n"},
        {"timeout = 0", "timeout = none\n"},
        {"stdin = no", "no-stdin = yes\n"},
        {"env = AB=1\nenv = A=2\nenv = A", "env = A\nenv = AB=1\n"},
    };

    expect_rows(printed, rows);
}

TEST(a_mistake_is_reported_with_its_file_and_line)
{
    static const struct row rows[] = {
        {"\r\n# a\r\ntimout = 5", "ci.policy:3: unknown key \"timout\"; did you mean \"timeout\"?"},
        {"zzzzzz = 5", "ci.policy:1: unknown key \"zzzzzz\"; the keys are..."},
        {"net = yes\nnet\nnet = no", "ci.policy:2: \"net\" is not a setting; write key = value..."},
        {"= 5", "ci.policy:1: unknown key..."},
        {"version = 2", "ci.policy:1: version 2 is unknown..."},
        {"policy = other", "ci.policy:1: \"policy\" is not a setting..."},
        {"expect-digest = x", "ci.policy:1: \"expect-digest\" is not a setting..."},
        {"stop = x", "ci.policy:1: \"stop\" is not a setting..."},
        {"net = maybe", "ci.policy:1: net = maybe: write yes or no"},
        {"no-net = maybe", "ci.policy:1: no-net = maybe: write yes or no"},
        {"timeout = soon", "ci.policy:1: timeout = soon: not a duration..."},
        {"memory = 512", "ci.policy:1: memory = 512: under 1M; did you mean 512M?"},
        {"memory = 0", "ci.policy:1: memory = 0: under 1M; write none..."},
        {"kill-after = none", "ci.policy:1: kill-after = none: a command that ignores TERM..."},
        {"procs = 0", "ci.policy:1: procs = 0: not a whole number..."},
        {"scrollback = none", "ci.policy:1: scrollback = none: it is held in memory..."},
        {"keep = all", "ci.policy:1: keep = all: choose from both|head|tail"},
        {"permit = perf,all", "ci.policy:1: permit = perf,all: choose from..."},
        {"write = # none", "ci.policy:1: write = : the value is empty"},
        {"write = ~bob", "ci.policy:1: write = ~bob: only your own home..."},
        {"shell = ~bob", "ci.policy:1: shell = ~bob: only your own home..."},
        {"env = A = b", "ci.policy:1: env = A = b: write NAME or NAME=VALUE..."},
        {"env = A*=b", "ci.policy:1: env = A*=b: a pattern..."},
        {"write = \"a\nb\"", "ci.policy:1: the quote is never closed..."},
        {"write = \"a\" \"b\"", "ci.policy:1: text after the closing quote..."},
        {"write = 'a'", "ci.policy:1: only the plain double quote..."},
        {"write = “a”", "ci.policy:1: only the plain double quote..."},
        {"write = \"\\q\"", "ci.policy:1: unknown escape..."},
        {"write = \"\\", "ci.policy:1: unknown escape..."},
        {"write = \"\\x4\"", "ci.policy:1: unknown escape..."},
        {"write = \"a\\x00\"", "ci.policy:1: a value cannot hold \\x00..."},
    };
    static const char with_nul[] = "net = no\nwrite = /a\0b\n";
    struct buf out = {0};

    expect_rows(printed, rows);
    print_bytes((struct span){with_nul, sizeof(with_nul) - 1}, &out);
    expect_text("NUL", &out, "ci.policy:2: this line holds bytes that are not text...");
}

TEST(options_that_contradict_each_other_are_refused)
{
    static const struct row rows[] = {
        {"net = yes\nallow-host = a.com", "--net opens the whole network, so --allow-host..."},
        {"net = yes\nallow-grants = yes", "--net opens the whole network, so --allow-grants..."},
        {"net = yes\npublish = 80", "with --net..."},
        {"stream = yes\nquiet = yes", "--quiet holds output back..."},
    };

    expect_rows(printed, rows);
}

TEST(a_command_cannot_widen_its_named_sandbox)
{
    static const struct row rows[] = {
        {"timeout = 1\nenv = A=1|timeout = 2\nenv = B=2",
         VERSION_LINE "env = A=1\nenv = B=2\ntimeout = 2000ms\n"},
        {"write = /a|write = /a/", VERSION_LINE "write = /a\n"},
        {"write = /a|write = /b", "refused: --write belongs..."},
        {"|net = yes", REFUSED},
        {"memory = 1G|memory = none", REFUSED},
        {"permit = perf|permit = userns", REFUSED},
    };

    expect_rows(merged, rows);
}

TEST(any_policy_printed_and_read_back_prints_the_same)
{
    static const char *const modes[] = {"stream = yes\n",
                                        "interactive = yes\n",
                                        "timeout = 120\n",
                                        "timeout = 1.5m\n",
                                        "max-output = 4000\n",
                                        "max-output = 9chars\n",
                                        "normalize = yes\n",
                                        "permit = userns perf\n",
                                        "publish = 80\n",
                                        "allow-host = ::FFFF:1.2.3.4\n",
                                        "keep = TAIL\n",
                                        "procs = none\n",
                                        NULL};
    static const char *const keys[] = {
        "write = \"", "hide = \"~/", "env = \"A=", "env = \"B", "shell = \"x", "chdir = \"/"};
    static const char *const pieces[] = {
        "a", "/",        "..",           ".",    " ",   "#",   "=",     "'",
        "~", "*",        "\\\"",         "\\\\", "\\n", "\\r", "\\x1a", "\\xff",
        "é", "\xc2\xa0", "\xef\xbb\xbf", NULL};
    int policies = 0;

    for (uint64_t round = 0, seed = 1; round < 500; round++) {
        struct buf file = {0};

        add_random(&seed, modes, 5, &file);
        for (int line = 0; line < 3; line++) {
            buf_puts(&file, keys[random_below(&seed, COUNT(keys))]);
            add_random(&seed, pieces, 8, &file);
            buf_puts(&file, "\"\n");
        }
        policies += policy_reads_back(buf_span(&file));
        buf_free(&file);
    }
    ck_assert_int_gt(policies, 250);
}

static void as_given(const char *file, struct buf *out)
{
    struct policy policy;
    struct error err;

    ck_assert(load(span_of(file), &policy, &err));
    given_text(&policy, out);
    policy_free(&policy);
}

TEST(the_given_text_has_defaults_that_were_given_and_nothing_implied)
{
    static const char *const rows[][2] = {
        {"max-output = 4000\njson = yes", "max-output = 4000\n"},
        {"interactive = yes\npty = no", "interactive = yes\n"},
        {"write = /b\nwrite = /a\nwrite = /b", "write = /b\nwrite = /a\n"},
        {"env = A=1\nenv = AB=2\nenv = A=3\nenv = B\nenv = A", "env = A\nenv = AB=2\nenv = B\n"},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_BUF struct buf text = {0};

        as_given(rows[i][0], &text);
        ck_assert_str_eq(buf_text(&text), rows[i][1]);
    }
}
