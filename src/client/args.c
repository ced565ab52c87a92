#include "client/args.h"

#include "base/alloc.h"
#include "client/policy_file.h"
#include "policy/field.h"

#include <stdlib.h>
#include <string.h>

struct scanner {
    struct policy *policy;
    const char *cwd;
    char *const *next;
    bool ok;
    struct error *err; /* the first one */
};

/* A mistake does not end the scan, since a later --json still decides how it is reported. */
static void complain(struct scanner *scanner, const struct error *err)
{
    if (scanner->ok)
        *scanner->err = *err;
    scanner->ok = false;
}

static void apply(struct scanner *scanner, const struct option_spec *option, const char *value)
{
    struct error err;

    if (!value && !(value = *scanner->next)) {
        error_set(&err, "--%s needs a value: %s", option->name, option->value);
    } else {
        scanner->next += value == *scanner->next;
        if (field_set(scanner->policy, option, value, scanner->cwd, &err))
            return;
        error_set(&err, "--%s%s%.300s: %s", option->name, option->value ? " " : "",
                  option->value ? value : "", err.text);
    }
    complain(scanner, &err);
}

static void unknown_long(struct scanner *scanner, const char *name, bool has_value)
{
    const char *meant = option_suggest(name, false), *next = *scanner->next;
    struct error err;

    if (meant)
        error_set(&err, "unknown option --%.100s; did you mean --%s?", name, meant);
    else
        error_set(&err, "unknown option --%.100s; see sbxrun --help", name);
    complain(scanner, &err);
    /* What follows may be its value rather than the command, if more options come after that. */
    if (!has_value && next && next[0] != '-' && scanner->next[1] && scanner->next[1][0] == '-')
        scanner->next++;
}

static void scan_long(struct scanner *scanner, const char *text)
{
    const char *equals = strchr(text, '=');
    char *name = xstrndup(text, strcspn(text, "="));
    bool negated;
    const struct option_spec *option = option_find(name, &negated);
    struct error err;

    if (!option) {
        unknown_long(scanner, name, equals != NULL);
    } else if (option->value) {
        apply(scanner, option, equals ? equals + 1 : NULL);
    } else if (equals) {
        error_set(&err, "--%s takes no value; drop the =", name);
        complain(scanner, &err);
    } else {
        apply(scanner, option, negated ? "no" : "yes");
    }
    free(name);
}

/* Such as the -ec or -euc that make passes to its shell. */
static bool is_for_a_shell(const struct option_spec *option, const char *attached)
{
    bool letters = *attached && !attached[strspn(attached, "abcdefghijklmnopqrstuvwxyz")];

    return letters &&
           (option->letter == 'e' || (ends_with(attached, "c") && strlen(attached) <= 2));
}

/* False once -c has ended the options. */
static bool scan_short(struct scanner *scanner, const char *letters)
{
    struct error err;

    for (const char *at = letters; *at; at++) {
        const struct option_spec *option = option_by_letter(*at);

        if (strcmp(at, "c") == 0) {
            scanner->policy->call.as_sh = true;
            return false;
        }
        if (!option || (option->value && is_for_a_shell(option, at + 1))) {
            error_set(&err,
                      "unknown option -%.20s; see sbxrun --help. A shell's own options go in the "
                      "command, as in 'set -e; ...'",
                      letters);
            complain(scanner, &err);
            break;
        }
        apply(scanner, option, !option->value ? "yes" : at[1] ? at + 1 : NULL);
        if (option->value)
            break;
    }
    return true;
}

static bool scan(struct policy *policy, char *const *argv, const char *cwd, struct error *err)
{
    struct scanner scanner = {policy, cwd, argv, true, err};
    bool more = true;

    while (more && *scanner.next && scanner.next[0][0] == '-' && scanner.next[0][1] &&
           strcmp(*scanner.next, "--") != 0) {
        const char *word = *scanner.next++;

        if (word[1] == '-')
            scan_long(&scanner, word + 2);
        else
            more = scan_short(&scanner, word + 1);
    }
    if (*scanner.next && strcmp(*scanner.next, "--") == 0)
        scanner.next++;
    strings_add_array(&policy->call.operands, (const char *const *)scanner.next);
    return scanner.ok;
}

/* A broken policy must not keep anybody from reading the help or stopping a sandbox. */
static bool uses_policy(enum action action)
{
    return action == ACTION_RUN || action == ACTION_DRY_RUN || action == ACTION_PRINT_POLICY ||
           action == ACTION_DIGEST || action == ACTION_START || action == ACTION_SPAWN;
}

bool args_parse(struct policy *policy, char *const *argv, struct caller *caller, struct error *err)
{
    const char *ambient = getenv("SBXRUN_POLICY");
    struct policy layered;
    struct error other = {""};
    bool negated;
    bool ok = scan(policy, argv, caller->cwd, err);

    policy->call.result = policy->result ? xstrdup(policy->result) : NULL;
    if (!uses_policy(policy->call.action))
        return ok;
    /* Even after a mistake, so that the refusal knows which file not to replace. */
    if (!policy->call.policy && ambient && *ambient &&
        !field_set(policy, option_find("policy", &negated), ambient, caller->cwd, &other) && ok)
        return fail(err, "SBXRUN_POLICY=%s: %s", ambient, other.text);
    if (!ok || !policy->call.policy)
        return ok;

    /* Flags apply after the file, so they are read a second time. */
    policy_init(&layered);
    layered.call.policy = xstrdup(policy->call.policy);
    caller_identify(caller);
    ok = policy_file_load(&layered, caller, err);

    scan(&layered, argv, caller->cwd, &other);
    layered.call.result = policy->call.result;
    policy->call.result = NULL;
    policy_free(policy);
    *policy = layered;
    return ok;
}
