#include "policy/policy.h"

#include "base/alloc.h"
#include "base/path.h"
#include "policy/environment.h"
#include "policy/field.h"

#include <signal.h>

/* Digests are taken of what differs from these, so they can never change. */
static const struct policy defaults = {
    .timeout = 120000,
    .kill_after = 1000,
    .cpu_time = UNLIMITED,
    .idle_timeout = UNLIMITED,
    .scrollback = MIB,
    .output_limit = UNLIMITED,
    .timeout_signal = SIGTERM,
    .max_output = {.size = 4000},
    .pty_size = {.columns = 80, .rows = 24},
    .memory = UNLIMITED,
    .procs = 4096,
    .file_size = UNLIMITED,
    .disk = UNLIMITED,
    .lifetime = UNLIMITED,
};

void policy_init(struct policy *policy)
{
    *policy = defaults;
}

bool policy_given(const struct policy *policy, const char *option)
{
    bool negated;

    return policy->given[option_find(option, &negated) - options];
}

void policy_drop_repeats(struct policy *policy)
{
    for (const struct option_spec *option = options; option->name; option++)
        field_drop_repeats(policy, option);
}

/* Turns a switch on for another option's sake, so that its value no longer counts as given. */
static void imply(struct policy *policy, bool *on, const char *option)
{
    bool negated;

    if (!*on)
        policy->given[option_find(option, &negated) - options] = false;
    *on = true;
}

enum view_choice policy_default_view(const struct policy *policy)
{
    return policy->project ? VIEW_SYSTEM : VIEW_HOST;
}

const char *policy_default_home(const struct policy *policy)
{
    return policy->view == VIEW_SYSTEM ? "private" : "host";
}

enum home_kind policy_home(const struct policy *policy)
{
    if (!policy->home || strcmp(policy->home, "host") == 0)
        return HOME_HOST;
    return strcmp(policy->home, "private") == 0 ? HOME_PRIVATE : HOME_KEPT;
}

bool policy_is_narrowed(const struct policy *policy)
{
    return policy->view == VIEW_SYSTEM || policy_home(policy) != HOME_HOST;
}

static void choose_view_and_home(struct policy *policy)
{
    if (!policy_given(policy, "view"))
        policy->view = policy_default_view(policy);
    if (!policy->home)
        policy->home = xstrdup(policy_default_home(policy));
}

bool policy_finish(struct policy *policy, struct error *err)
{
    choose_view_and_home(policy);
    if ((policy->stream || policy->interactive) && !policy_given(policy, "max-output"))
        policy->max_output = (struct cap){.size = UNLIMITED};
    if (policy->interactive && !policy_given(policy, "timeout"))
        policy->timeout = UNLIMITED;
    if (policy->interactive)
        imply(policy, &policy->pty, "pty");
    if (policy->normalize)
        imply(policy, &policy->clean, "clean");

    if (!environment_check(&policy->env, err))
        return false;
    if (policy->save_changes && policy->overlay.count == 0)
        return fail(err, "--save-changes saves what changes in an overlay; add --overlay DIR%s",
                    policy->call.in ? " to --start" : "");
    if (policy->net && policy_wants_proxy(policy))
        return fail(err,
                    "--net opens the whole network, so %s would restrict nothing; give one of them",
                    policy->allow_grants ? "--allow-grants" : "--allow-host");
    if (policy->net && policy->publish.count > 0)
        return fail(
            err,
            "with --net a server inside is on the host's ports already; drop --publish or --net");
    if ((policy->stream || policy->interactive) &&
        (policy->quiet || policy->format == FORMAT_REPORT))
        return fail(err, "%s holds output back until the end, and --%s does not; give one of them",
                    policy->quiet ? "--quiet" : "--format report",
                    policy->stream ? "stream" : "interactive");
    if (policy->interactive && policy->format == FORMAT_JSON)
        return fail(
            err,
            "--interactive needs the terminal for the command; get the JSON with --result FILE");
    return true;
}

static bool copy_field(struct policy *to, const struct policy *from,
                       const struct option_spec *option, struct error *err)
{
    AUTO_STRINGS struct strings values = field_values(from, option);

    for (size_t i = 0; i < values.count; i++)
        if (!field_set(to, option, values.items[i], "/", err))
            return false;
    return true;
}

/* Saying again what the sandbox has already, as a shared policy file does, changes nothing. */
static bool check_unchanged(const struct policy *base, const struct policy *own,
                            const struct option_spec *option, struct error *err)
{
    AUTO_STRINGS struct strings wanted = field_values(own, option);
    AUTO_STRINGS struct strings present = field_values(base, option);

    strings_sort(&present);
    for (size_t i = 0; i < wanted.count; i++)
        if (!strings_search(&present, wanted.items[i]))
            return fail(err, "--%s belongs to the sandbox, which is running; give it to --start",
                        option->name);
    return true;
}

bool policy_merge(struct policy *base, const struct policy *own, struct error *err)
{
    choose_view_and_home(base);
    for (const struct option_spec *option = options; option->name; option++) {
        if (!own->given[option - options])
            continue;
        if (option->scope == SCOPE_JOB && !copy_field(base, own, option, err))
            return false;
        if (option->scope == SCOPE_SANDBOX && !check_unchanged(base, own, option, err))
            return false;
    }
    policy_drop_repeats(base);
    return true;
}

void policy_forget_job(struct policy *policy)
{
    struct policy bare = defaults;
    struct error unused;

    bare.format = policy->format;
    for (const struct option_spec *option = options; option->name; option++)
        if (option->scope == SCOPE_SANDBOX && policy->given[option - options])
            copy_field(&bare, policy, option, &unused);
    policy_free(policy);
    *policy = bare;
}

enum cleaning policy_cleaning(const struct policy *policy)
{
    if (policy->normalize)
        return CLEANING_NORMALIZE;
    return policy->clean ? CLEANING_ESCAPES : CLEANING_NONE;
}

bool policy_wants_proxy(const struct policy *policy)
{
    return policy->allow_host.count > 0 || policy->allow_grants;
}

void policy_free(struct policy *policy)
{
    for (const struct option_spec *option = options; option->name; option++)
        field_free(policy, option);
    strings_free(&policy->call.operands);
    strings_free(&policy->call.policy_files);
    free(policy->call.subject);
    free(policy->call.result);
}
