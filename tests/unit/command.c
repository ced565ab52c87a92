/* The command's arguments and environment. */
#include "unit.h"

#include "policy/command.h"
#include "policy/environment.h"
#include "policy/parse.h"

static char *const callers_variables[] = {
    "PATH=/mine", "LANG=C",   "LC_TIME=C",          "TOKEN=secret", "PATHS=x",
    "CI_A=1",     "CI_B=2",   "TMPDIR=/t",          "BASH_ENV=/rc", "LD_PRELOAD=/so",
    "HOME=/raw",  "SBXRUN=0", "https_proxy=theirs", "MALFORMED",    NULL};

/* The input is a policy, then more items, which are returned. */
static struct strings read_row(const char *text, struct policy *policy)
{
    struct strings items = {0};
    struct error err;

    split(text, &items);
    policy_init(policy);
    ck_assert(policy_parse(policy, span_of(items.items[0]), "row", "/", &err));
    strings_remove(&items, 0);
    return items;
}

static void build_arguments(const char *text, bool as_sh, struct buf *out)
{
    struct strings argv = {0};
    struct policy policy;
    struct call call = {.as_sh = as_sh, .operands = read_row(text, &policy)};

    command_arguments(&policy, &call, &(struct caller){.home = "/home/u"}, &argv);
    join(&argv, out);
    strings_free(&argv);
    strings_free(&call.operands);
    policy_free(&policy);
}

static void arguments(const char *text, struct buf *out)
{
    build_arguments(text, false, out);
}

static void quoted(const char *text, struct buf *out)
{
    struct strings words = {0};

    split(text, &words);
    command_quote(&words, out);
    strings_free(&words);
}

/* Every variable that starts with one of the row's items. */
static void look_up(const char *text, const struct environment_facts *facts,
                    const struct strings *own, char *const *variables, struct buf *out)
{
    struct policy policy;
    struct strings wanted = read_row(text, &policy), all = {0}, found = {0};
    struct environment sandbox;

    environment_init(&sandbox, &policy, facts, variables);
    environment_build(&sandbox, &policy, own ? own : &(struct strings){0}, variables, &all);
    strings_sort(&all);
    for (size_t i = 0; i < wanted.count; i++)
        for (size_t j = 0; j < all.count; j++)
            if (starts_with(all.items[j], wanted.items[i]))
                strings_add(&found, all.items[j]);
    join(&found, out);
    strings_free(&found);
    strings_free(&all);
    strings_free(&wanted);
    environment_free(&sandbox);
    policy_free(&policy);
}

static const struct environment_facts plain = {
    .home = "/home/u", .scratch = "/s", .cache_is_writable = true, .npm_is_writable = true};

static void variables(const char *text, struct buf *out)
{
    look_up(text, &plain, NULL, callers_variables, out);
}

TEST(one_operand_goes_to_a_shell_and_several_do_not)
{
    static const struct row rows[] = {
        {"|-x y", "bash|--norc|-c|--|-x y"},
        {"|ls|a b", "ls|a b"},
        {"no-shell = yes|a b", "a b"},
        {"pty = yes", "bash|--norc"},
        {"shell = /bin/zsh|x", "/bin/zsh|-f|-c|--|x"},
        {"shell = fish|x", "fish|--no-config|-c|x"},
        {"shell = sh|x", "sh|-c|--|x"},
        {"shell = ~/python|x", "/home/u/python|-c|x"},
    };
    struct buf out = {0};

    expect_rows(arguments, rows);
    build_arguments("|echo $1|name|a", true, &out);
    expect_text("-c", &out, "bash|--norc|-c|--|echo $1|name|a");
}

TEST(words_are_quoted_for_a_shell_on_one_line)
{
    static const struct row rows[] = {
        {"ls|--a=/b.c", "ls --a=/b.c"},          {"a||b c", "a '' 'b c'"},
        {"$x|*|~|é", "'$x' '*' '~' 'é'"},        {"it's", "'it'\\''s'"},
        {"a\n'\\\xff", "$'a\\x0a\\'\\\\\\xff'"},
    };

    expect_rows(quoted, rows);
}

TEST(the_environment_is_an_allowlist)
{
    struct buf out = {0};

    variables("|", &out);
    expect_text("default", &out,
                "HOME=/home/u|LANG=C|LC_TIME=C|PATH=/mine|SBXRUN=1|SBXRUN_SCRATCH=/s");
    look_up("|HOME|PATH", &plain, NULL, (char *const[]){NULL}, &out);
    expect_text("empty", &out, "HOME=/home/u|PATH=/usr/local/sbin:...");
}

TEST(variables_are_passed_by_name_pattern_or_value)
{
    static const struct row rows[] = {
        {"env = TOKEN|TOKEN", "TOKEN=secret"},
        {"env = UNSET\nenv = MALFORMED|UNSET|MALFORMED", ""},
        {"env = CI_*|CI", "CI_A=1|CI_B=2"},
        {"env = CI_A=9\nenv = CI_*|CI", "CI_A=9|CI_B=2"},
        {"env = PATH=\nenv = HOME=/x=y|PATH|HOME", "PATH=|HOME=/x=y"},
        {"inherit-env = yes|TOKEN|TMPDIR|BASH_ENV|SBXRUN=", "TOKEN=secret|SBXRUN=1"},
    };

    expect_rows(variables, rows);
}

TEST(a_commands_own_variables_beat_its_sandboxes)
{
    struct strings own = {0};
    struct buf out = {0};

    strings_add_all(&own, "A=own", "CI_B");
    look_up("env = A=1\nenv = B=2|A|B|CI", &plain, &own, callers_variables, &out);
    expect_text("own", &out, "A=own|B=2|CI_B=2");
    strings_free(&own);
}

TEST(the_sandbox_announces_its_proxy_and_caches)
{
    const struct environment_facts facts = {
        .home = "/", .scratch = "/s", .is_root = true, .proxy_port = 3128};
    struct buf out = {0};

    look_up("inherit-env = yes|https_|no_proxy|XDG|TAR|APT", &facts, NULL, callers_variables, &out);
    expect_text("facts", &out,
                "https_proxy=http://127.0.0.1:3128|no_proxy=localhost,127.0.0.1,::1|"
                "XDG_CACHE_HOME=/var/tmp/.cache|TAR_OPTIONS=--no-same-owner");
}
