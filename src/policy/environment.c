#include "policy/environment.h"

#include "base/alloc.h"
#include "base/path.h"

#include <fnmatch.h>

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
/* Each pattern is tried on each variable. */
#define PATTERNS_MOST 1000

static const char *const allowed[] = {
    "PATH",        "USER",         "LOGNAME",     "LANG",       "LANGUAGE",     "LC_*",
    "TZ",          "TERM",         "NO_COLOR",    "CI",         "ANDROID_HOME", "ASDF_DATA_DIR",
    "CARGO_HOME",  "CONDA_PREFIX", "DOTNET_ROOT", "GEM_HOME",   "GOPATH",       "GOROOT",
    "JAVA_HOME",   "NVM_DIR",      "PYENV_ROOT",  "RBENV_ROOT", "RUSTUP_HOME",  "RUSTUP_TOOLCHAIN",
    "VIRTUAL_ENV", NULL,
};

const char *const environment_ca_names[] = {
    "SSL_CERT_FILE",      "SSL_CERT_DIR",        "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO",
    "PIP_CERT",           "CARGO_HTTP_CAINFO",   NULL};
/* Not inherited: the caller's TMPDIR is read-only inside, and the shell reads no start-up file. */
static const char *const never_inherited[] = {"TMPDIR", "BASH_ENV", NULL};

static bool name_matches(const char *variable, const char *pattern)
{
    AUTO_FREE char *name = xstrndup(variable, strcspn(variable, "="));

    return fnmatch(pattern, name, 0) == 0;
}

static bool is_listed(const char *variable, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (**patterns == *variable && name_matches(variable, *patterns))
            return true;
    return false;
}

/* Repeats stay in the list until it is complete. */
static void set(struct strings *list, const char *variable)
{
    if (strchr(variable, '='))
        strings_add(list, variable);
}

static void set_all(struct strings *list, const struct strings *variables)
{
    for (size_t i = 0; i < variables->count; i++)
        set(list, variables->items[i]);
}

static bool is_inherited(const char *variable, bool all)
{
    if (all)
        return !is_listed(variable, never_inherited);
    return is_listed(variable, allowed) || is_listed(variable, environment_ca_names);
}

static void set_inherited(struct strings *list, bool all, char *const *variables)
{
    for (; *variables; variables++)
        if (is_inherited(*variables, all))
            set(list, *variables);
}

static bool is_pattern(const char *asked)
{
    return !strchr(asked, '=') && (asked[0] == '!' || strpbrk(asked, "*?[\\"));
}

/* Drops what a "!PATTERN" among `asked` matches, unless `asked` gives that very value. */
static void drop_excluded(struct strings *list, const struct strings *asked)
{
    AUTO_STRINGS struct strings all = *list;
    AUTO_STRINGS struct strings values = {0};
    AUTO_STRINGS struct strings patterns = {0};

    *list = (struct strings){0};
    for (size_t i = 0; i < asked->count; i++) {
        if (strchr(asked->items[i], '='))
            strings_add(&values, asked->items[i]);
        else if (asked->items[i][0] == '!')
            strings_add(&patterns, asked->items[i] + 1);
    }
    strings_sort(&values);
    for (size_t i = 0; i < all.count; i++) {
        bool excluded = false;

        for (size_t j = 0; !excluded && j < patterns.count; j++)
            excluded = name_matches(all.items[i], patterns.items[j]);
        if (!excluded || strings_search(&values, all.items[i]))
            strings_add(list, all.items[i]);
    }
}

bool environment_check(const struct strings *asked, struct error *err)
{
    size_t patterns = 0;

    for (size_t i = 0; i < asked->count; i++)
        patterns += is_pattern(asked->items[i]);
    if (patterns > PATTERNS_MOST)
        return fail(err,
                    "--env: %zu patterns, and the limit is %d; give whole names, or wider patterns",
                    patterns, PATTERNS_MOST);
    return true;
}

/* NAME=VALUE overrides a pattern in any order, because the canonical text does not keep order. */
static void set_named(struct strings *list, const struct strings *asked, char *const *variables)
{
    AUTO_STRINGS struct strings names = {0};
    AUTO_STRINGS struct strings patterns = {0};

    for (size_t i = 0; i < asked->count; i++)
        strings_add(is_pattern(asked->items[i]) ? &patterns : &names, asked->items[i]);
    strings_sort(&names);
    for (; asked->count > 0 && *variables; variables++) {
        AUTO_FREE char *name = xstrndup(*variables, strcspn(*variables, "="));
        bool wanted = strings_search(&names, name);

        for (size_t i = 0; !wanted && i < patterns.count; i++)
            wanted = fnmatch(patterns.items[i], name, 0) == 0;
        if (wanted)
            set(list, *variables);
    }
    set_all(list, asked);
}

static void provide_proxy(struct strings *list, uint16_t port)
{
    static const char *const names[] = {"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"};

    for (size_t i = 0; i < COUNT(names); i++)
        strings_adopt(list, xasprintf("%s=http://127.0.0.1:%u", names[i], (unsigned)port));
    strings_add_all(list, "no_proxy=localhost,127.0.0.1,::1", "NO_PROXY=localhost,127.0.0.1,::1",
                    "NODE_USE_ENV_PROXY=1");
}

static const char *prompt_for(const char *shell)
{
    if (!shell || strcmp(path_name(shell), "bash") == 0)
        return "PS1=(sandbox) \\w \\$ ";
    return strcmp(path_name(shell), "zsh") == 0 ? "PS1=(sandbox) %~ %# " : "PS1=(sandbox) $ ";
}

void environment_init(struct environment *sandbox, const struct policy *policy,
                      const struct environment_facts *facts, char *const *variables)
{
    struct strings *provided = &sandbox->provided;

    *sandbox = (struct environment){0};
    if (policy->inherit_env)
        set_inherited(&sandbox->inherited, true, variables);
    set_named(&sandbox->named, &policy->env, variables);

    strings_add(provided, "SBXRUN=1");
    strings_adopt(provided, xasprintf("SBXRUN_SCRATCH=%s", facts->scratch));
    strings_adopt(provided, xasprintf("HOME=%s", facts->home));
    if (!facts->cache_is_writable)
        strings_add_all(provided, "XDG_CACHE_HOME=/var/tmp/.cache",
                        "npm_config_cache=/var/tmp/.cache/npm");
    else if (!facts->npm_is_writable)
        strings_adopt(provided, xasprintf("npm_config_cache=%s/.cache/npm", facts->home));
    /* No hard link reaches from the home into the project, so pnpm would move its store there. */
    if (policy_home(policy) != HOME_HOST)
        strings_adopt(provided,
                      xasprintf("pnpm_config_store_dir=%s/" PNPM_HOME "/store", facts->home));
    /* This is the default, but without it Yarn 1 takes /usr/local/share for root's home. */
    if (policy_home(policy) != HOME_HOST && facts->is_root)
        strings_adopt(provided, xasprintf("XDG_CACHE_HOME=%s/.cache", facts->home));
    /* Without capabilities, root can neither give files away nor become apt's user. */
    if (facts->is_root)
        strings_add(provided, "TAR_OPTIONS=--no-same-owner");
    if (facts->is_root && facts->has_overlay)
        strings_add(provided, "APT_CONFIG=/var/tmp/" APT_CONFIG_NAME);
    if (facts->proxy_port)
        provide_proxy(provided, facts->proxy_port);
}

void environment_build(const struct environment *sandbox, const struct policy *policy,
                       const struct strings *own, char *const *variables, struct strings *out)
{
    AUTO_STRINGS struct strings inherited = {0};
    AUTO_STRINGS struct strings named = {0};

    if (policy->inherit_env)
        set_all(&inherited, &sandbox->inherited);
    set_inherited(&inherited, policy->inherit_env, variables);
    drop_excluded(&inherited, &policy->env);
    set_all(&named, &sandbox->named);
    set_named(&named, own, variables);
    drop_excluded(&named, &policy->env);

    set(out, "PATH=" DEFAULT_PATH);
    set_all(out, &inherited);
    set_all(out, &sandbox->provided);
    if (policy->interactive)
        set(out, prompt_for(policy->shell));
    set_all(out, &named);
    strings_keep_last(out, '=');
}

void environment_free(struct environment *sandbox)
{
    strings_free(&sandbox->inherited);
    strings_free(&sandbox->provided);
    strings_free(&sandbox->named);
}
