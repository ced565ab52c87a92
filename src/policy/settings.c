#include "policy/settings.h"

#include "policy/field.h"
#include "sys/path.h"

#include <stdlib.h>
#include <string.h>

/* Digests are taken of what differs from these, so they can never change. */
static const struct settings defaults = {
    .timeout = 120000,
    .kill_after = 1000,
    .cpu_time = UNLIMITED,
    .idle_timeout = UNLIMITED,
    .scrollback = MIB,
    .max_output = {4000, false},
    .pty_size = {80, 24},
    .memory = UNLIMITED,
    .procs = 4096,
    .file_size = UNLIMITED,
    .lifetime = UNLIMITED,
};

void settings_init(struct settings *settings)
{
    *settings = defaults;
}

bool settings_given(const struct settings *settings, const char *option)
{
    bool negated;

    return settings->given[option_find(option, &negated) - options];
}

bool settings_settle(struct settings *settings, struct error *err)
{
    if ((settings->stream || settings->interactive) && !settings_given(settings, "max-output"))
        settings->max_output = (struct cap){UNLIMITED, false};
    if (settings->interactive && !settings_given(settings, "timeout"))
        settings->timeout = UNLIMITED;
    settings->pty = settings->pty || settings->interactive;
    settings->clean = settings->clean || settings->normalize;

    if (settings->net && settings_want_proxy(settings))
        return fail(err,
                    "--net opens the whole network, so %s would restrict nothing; give one of them",
                    settings->allow_grants ? "--allow-grants" : "--allow-host");
    if (settings->net && settings->publish.count > 0)
        return fail(
            err,
            "with --net a server inside is on the host's ports already; drop --publish or --net");
    if ((settings->stream || settings->interactive) &&
        (settings->quiet || settings->format == FORMAT_REPORT))
        return fail(err, "%s holds output back until the end, and --%s does not; give one of them",
                    settings->quiet ? "--quiet" : "--format report",
                    settings->stream ? "stream" : "interactive");
    if (settings->interactive && settings->format == FORMAT_JSON)
        return fail(
            err,
            "--interactive needs the terminal for the command; get the JSON with --result FILE");
    if (path_is_same(settings->result, settings->save_output) ||
        path_is_same(settings->result, settings->call.policy) ||
        path_is_same(settings->save_output, settings->call.policy))
        return fail(
            err,
            "two of --result, --save-output and --policy name the same file; give each its own");
    return true;
}

static bool copy_field(struct settings *to, const struct settings *from,
                       const struct option_spec *option, struct error *err)
{
    struct strings values = {0};
    bool ok = true;

    field_values(from, option, &values);
    for (size_t i = 0; ok && i < values.count; i++)
        ok = field_set(to, option, values.items[i], "/", err);
    strings_free(&values);
    return ok;
}

/* Saying again what the sandbox has already, as a shared policy file does, changes nothing. */
static bool check_unchanged(const struct settings *base, const struct settings *own,
                            const struct option_spec *option, struct error *err)
{
    struct strings wanted = {0}, present = {0};
    bool same = true;

    field_values(own, option, &wanted);
    field_values(base, option, &present);
    for (size_t i = 0; i < wanted.count; i++)
        same = same && strings_has(&present, wanted.items[i]);
    strings_free(&wanted);
    strings_free(&present);
    return same || fail(err, "--%s belongs to the sandbox, which is running; give it to --start",
                        option->name);
}

bool settings_merge(struct settings *base, const struct settings *own, struct error *err)
{
    bool ok = true;

    for (const struct option_spec *option = options; ok && option->name; option++)
        if (own->given[option - options] && option->scope != SCOPE_CALL)
            ok = option->scope == SCOPE_JOB ? copy_field(base, own, option, err)
                                            : check_unchanged(base, own, option, err);
    return ok;
}

void settings_forget_job(struct settings *settings)
{
    struct settings bare = defaults;
    struct error unused;

    bare.format = settings->format;
    for (const struct option_spec *option = options; option->name; option++)
        if (option->scope == SCOPE_SANDBOX && settings->given[option - options])
            copy_field(&bare, settings, option, &unused);
    settings_free(settings);
    *settings = bare;
}

enum cleaning settings_cleaning(const struct settings *settings)
{
    return settings->normalize ? CLEANING_NORMALIZE
           : settings->clean   ? CLEANING_ESCAPES
                               : CLEANING_NONE;
}

bool settings_want_proxy(const struct settings *settings)
{
    return settings->allow_host.count > 0 || settings->allow_grants;
}

void settings_free(struct settings *settings)
{
    for (const struct option_spec *option = options; option->name; option++)
        field_free(settings, option);
    strings_free(&settings->call.operands);
    free(settings->call.result);
}
