#include "client/args.h"

#include "base/alloc.h"
#include "base/path.h"
#include "client/actions.h"
#include "client/identity.h"
#include "client/policy_file.h"
#include "output/format.h"
#include "policy/field.h"

#include <stdio.h>
#include <unistd.h>

#include <unistd.h>

struct scanner {
    struct policy *policy;
    const char *cwd;
    char *const *next;
    bool failed;
    bool warns;           /* this is the first scan, and a person can read stderr */
    struct error *err;    /* the first mistake */
    struct error ignored; /* any later one */
};

/* Where to describe a mistake. The scan goes on, since a later --json decides how it is shown. */
static struct error *mistake(struct scanner *scanner)
{
    struct error *err = scanner->failed ? &scanner->ignored : scanner->err;

    scanner->failed = true;
    return err;
}

static void set_switch(struct scanner *scanner, const struct option_spec *option, bool on)
{
    struct error err;

    if (!field_set(scanner->policy, option, on ? "yes" : "no", scanner->cwd, &err))
        error_set(mistake(scanner), "--%s: %s", option->name, err.text);
}

static void warn_of_dropped_policy(const char *path)
{
    AUTO_FREE char *message = xasprintf(
        "only the last --policy counts, so %s is not read; join files with include = FILE", path);
    AUTO_BUF struct buf line = {0};

    format_note(message, &line);
    fputs(buf_text(&line), stderr);
}

/* Without a value attached to the option, it takes the next word. */
static void set_value(struct scanner *scanner, const struct option_spec *option, const char *value)
{
    struct error err;

    if (!value && *scanner->next)
        value = *scanner->next++;
    if (value && option->letter == 'p' && scanner->policy->call.policy && scanner->warns)
        warn_of_dropped_policy(scanner->policy->call.policy);
    if (!value)
        error_set(mistake(scanner), "--%s needs a value: %s", option->name, option->value);
    else if (!field_set(scanner->policy, option, value, scanner->cwd, &err))
        error_set(mistake(scanner), "--%s %.300s: %s", option->name, value, err.text);
}

static void unknown_long(struct scanner *scanner, const char *name, bool has_value)
{
    const char *meant = option_suggest(name, false), *next = *scanner->next;

    if (meant)
        error_set(mistake(scanner), "unknown option --%.100s; did you mean --%s?", name, meant);
    else
        error_set(mistake(scanner), "unknown option --%.100s; see sbxrun --help", name);
    /* What follows may be its value rather than the command, if more options come after that. */
    if (!has_value && next && next[0] != '-' && scanner->next[1] && scanner->next[1][0] == '-')
        scanner->next++;
}

static void scan_long(struct scanner *scanner, const char *text)
{
    const char *equals = strchr(text, '=');
    AUTO_FREE char *name = xstrndup(text, strcspn(text, "="));
    bool negated;
    const struct option_spec *option = option_find(name, &negated);

    if (!option)
        unknown_long(scanner, name, equals != NULL);
    else if (option->value)
        set_value(scanner, option, equals ? equals + 1 : NULL);
    else if (equals)
        error_set(mistake(scanner), "--%s takes no value; drop the =", name);
    else
        set_switch(scanner, option, !negated);
    if (option == option_of_action(ACTION_HELP))
        scanner->policy->call.full_help = true;
}

/* Such as the -ec or -euc that make passes to its shell. */
static bool is_for_a_shell(const struct option_spec *option, const char *attached)
{
    bool letters = *attached && !attached[strspn(attached, "abcdefghijklmnopqrstuvwxyz")];

    return letters &&
           (option->letter == 'e' || (ends_with(attached, "c") && strlen(attached) <= 2));
}

static void scan_short(struct scanner *scanner, const char *letters)
{
    for (const char *at = letters; *at; at++) {
        const struct option_spec *option = option_by_letter(*at);

        if (strcmp(at, "c") == 0) {
            scanner->policy->call.as_sh = true;
            return;
        }
        if (!option || (option->value && is_for_a_shell(option, at + 1))) {
            error_set(mistake(scanner),
                      "unknown option -%.20s; see sbxrun --help. A shell's own options go in the "
                      "command, as in 'set -e; ...'",
                      letters);
            return;
        }
        if (option->value) {
            set_value(scanner, option, at[1] ? at + 1 : NULL);
            return;
        }
        set_switch(scanner, option, true);
    }
}

static bool is_option(const char *word)
{
    return word && word[0] == '-' && word[1] && strcmp(word, "--") != 0;
}

/* The options end at the first operand, at "--", or after -c. */
static bool scan(struct policy *policy, char *const *argv, const char *cwd, struct error *err)
{
    struct scanner scanner = {.policy = policy, .cwd = cwd, .next = argv, .err = err};

    scanner.warns = !policy->call.policy && isatty(STDERR_FILENO);
    while (!policy->call.as_sh && is_option(*scanner.next)) {
        const char *word = *scanner.next++;

        if (word[1] == '-')
            scan_long(&scanner, word + 2);
        else
            scan_short(&scanner, word + 1);
    }
    if (*scanner.next && strcmp(*scanner.next, "--") == 0)
        scanner.next++;
    strings_add_array(&policy->call.operands, (const char *const *)scanner.next);
    policy_drop_repeats(policy);
    return !scanner.failed;
}

static bool default_policy_file(struct policy *policy, const char *cwd, struct error *err)
{
    const char *path = getenv("SBXRUN_POLICY");
    bool negated;

    if (policy->call.policy || !path || !*path)
        return true;
    if (!field_set(policy, option_find("policy", &negated), path, cwd, err))
        return fail(err, "SBXRUN_POLICY=%s: %s", path, err->text);
    return true;
}

bool args_parse(struct policy *policy, char *const *argv, struct caller *caller, struct error *err)
{
    struct policy layered;
    struct error unused;
    bool valid = scan(policy, argv, caller->cwd, err);

    policy->call.result = policy->result ? xstrdup(policy->result) : NULL;
    if (!action_has(&policy->call, READS_POLICY))
        return valid;
    /* Also after a mistake, so that answer_refusal knows which file it must not replace. */
    if (!default_policy_file(policy, caller->cwd, valid ? err : &unused) || !valid)
        return false;
    if (!policy->call.policy)
        return true;

    /* Flags override the file, so they are read a second time, after it. */
    policy_init(&layered);
    layered.call.policy = xstrdup(policy->call.policy);
    caller_identify(caller);
    bool loaded = policy_file_load(&layered, caller, err);

    scan(&layered, argv, caller->cwd, &unused);
    layered.call.result = policy->call.result;
    policy->call.result = NULL;
    policy_free(policy);
    *policy = layered;
    return loaded;
}
