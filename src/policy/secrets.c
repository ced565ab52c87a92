#include "policy/secrets.h"

#include "base/alloc.h"
#include "base/path.h"

#include <strings.h>

/* Relative ones lie in a home. sbxrun-security(7) gives this list, and a test compares them. */
/* clang-format off */
static const char *const secrets[] = {
    /* Keys and passwords. */
    ".ssh", ".gnupg", ".pki", ".password-store", ".netrc", ".authinfo", ".Xauthority",
    ".config/age", ".config/sops", ".config/op", ".config/Bitwarden CLI",
    ".local/share/keyrings", ".local/share/kwalletd", ".local/share/python_keyring",
    ".local/share/pki", ".gnome2/keyrings", ".config/keybase", ".minisign", ".ecryptfs",
    ".smbcredentials", ".davfs2/secrets",
    /* Clouds and clusters. */
    ".aws", ".azure", ".kube", ".docker", ".oci", ".boto", ".s3cfg", ".gsutil", ".vault-token",
    ".terraformrc", ".terraform.d/credentials.tfrc.json", ".pulumi/credentials.json",
    ".config/gcloud", ".config/doctl", ".config/hcloud", ".config/rclone", ".config/openstack",
    ".config/containers/auth.json", ".config/helm/registry", ".passwd-s3fs", ".databrickscfg",
    /* Code hosts and package registries. */
    ".git-credentials", ".config/git/credentials", ".config/gh", ".config/hub",
    ".config/glab-cli", ".config/github-copilot", ".subversion/auth",
    ".npmrc", ".yarnrc.yml", ".pypirc", ".config/pypoetry/auth.toml", ".gem/credentials",
    ".cargo/credentials", ".cargo/credentials.toml", ".m2/settings.xml",
    ".m2/settings-security.xml", ".gradle/gradle.properties", ".config/composer/auth.json",
    ".composer/auth.json", ".cache/huggingface/token", ".kaggle",
    ".cache/huggingface/stored_tokens", ".local/share/gem/credentials",
    ".local/share/uv/credentials", ".config/dart/pub-credentials.json",
    ".config/dart/pub-tokens.json", ".sbt/.credentials", ".ivy2/.credentials",
    ".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json",
    /* Databases and mail. */
    ".pgpass", ".my.cnf", ".mylogin.cnf", ".msmtprc", ".config/msmtp", ".fetchmailrc",
    ".thunderbird",
    /* Browsers. */
    ".mozilla", ".config/mozilla", ".config/google-chrome", ".config/chromium",
    ".config/BraveSoftware", ".config/microsoft-edge", ".config/vivaldi", ".config/opera",
    "snap/firefox", "snap/chromium", ".var/app",
    /* History. */
    ".bash_history", ".zsh_history", ".sh_history", ".history", ".histfile", ".python_history",
    ".node_repl_history", ".psql_history", ".mysql_history", ".sqlite_history",
    ".rediscli_history", ".viminfo", ".local/share/fish/fish_history", ".local/share/atuin",
    /* The system's. */
    "/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh/ssh_host_*_key",
    "/etc/ssl/private", "/etc/pki/tls/private", "/etc/krb5.keytab", "/etc/letsencrypt",
    "/etc/wireguard", "/etc/NetworkManager/system-connections", "/etc/davfs2/secrets",
    "/etc/passwd-s3fs",
};
/* clang-format on */

enum variable_form {
    ONE_PATH,
    PATH_LIST, /* with colons between */
    ANY_CASE,  /* one path, under the name in any letter case */
};

/* The variables that lead to secrets. With neither `part` nor `pattern`, the path is one itself. */
static const struct secret_variable {
    const char *name;
    const char *part;    /* of a home, which it moves along with the secrets in it */
    const char *pattern; /* of the secrets in the directory that it names */
    enum variable_form form;
} variables[] = {
    {.name = "XDG_CONFIG_HOME", .part = ".config"},
    {.name = "XDG_DATA_HOME", .part = ".local/share"},
    {.name = "XDG_CACHE_HOME", .part = ".cache"},
    {.name = "CARGO_HOME", .part = ".cargo"},
    {.name = "GRADLE_USER_HOME", .part = ".gradle"},
    {.name = "COMPOSER_HOME", .part = ".composer"},
    {.name = "HF_HOME", .part = ".cache/huggingface"},
    {.name = "PULUMI_HOME", .part = ".pulumi"},
    {.name = "CLAUDE_CONFIG_DIR", .part = ".claude"},
    {.name = "CODEX_HOME", .part = ".codex"},
    {.name = "RUNNER_TEMP", .pattern = "git-credentials-*"},
    {.name = "KUBECONFIG", .form = PATH_LIST},
    {.name = "NPM_CONFIG_USERCONFIG", .form = ANY_CASE},
    {.name = "GNUPGHOME"},
    {.name = "PASSWORD_STORE_DIR"},
    {.name = "SOPS_AGE_KEY_FILE"},
    {.name = "NETRC"},
    {.name = "XAUTHORITY"},
    {.name = "DOCKER_CONFIG"},
    {.name = "REGISTRY_AUTH_FILE"},
    {.name = "HELM_REGISTRY_CONFIG"},
    {.name = "AWS_SHARED_CREDENTIALS_FILE"},
    {.name = "AWS_WEB_IDENTITY_TOKEN_FILE"},
    {.name = "AZURE_CONFIG_DIR"},
    {.name = "AZURE_FEDERATED_TOKEN_FILE"},
    {.name = "CLOUDSDK_CONFIG"},
    {.name = "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE"},
    {.name = "GOOGLE_APPLICATION_CREDENTIALS"},
    {.name = "RCLONE_CONFIG"},
    {.name = "RESTIC_PASSWORD_FILE"},
    {.name = "ANSIBLE_VAULT_PASSWORD_FILE"},
    {.name = "GH_CONFIG_DIR"},
    {.name = "GLAB_CONFIG_DIR"},
    {.name = "HF_TOKEN_PATH"},
    {.name = "PGPASSFILE"},
    {.name = "HISTFILE"},
};

/* Adds the secrets in one part of a home, or with "" in all of it, which lies at `place`. */
static void add_part(const char *part, const char *place, struct strings *paths)
{
    for (size_t i = 0; place && place[0] == '/' && i < COUNT(secrets); i++) {
        if (!*part && secrets[i][0] != '/')
            strings_adopt(paths, path_join(place, secrets[i]));
        else if (*part && path_within(secrets[i], part))
            strings_adopt(paths, path_move(secrets[i], part, place));
    }
}

/* People also put the key itself in such a variable. No file has a name that long. */
static bool can_be_path(const char *text)
{
    if (!*text || strlen(text) >= PATH_MAX)
        return false;
    for (size_t len; *text; text += len + (text[len] == '/')) {
        len = strcspn(text, "/");
        if (len > NAME_MAX)
            return false;
    }
    return true;
}

static void add_place(const struct caller *caller, const struct secret_variable *variable,
                      const char *text, struct strings *paths, struct strings *patterns)
{
    AUTO_FREE char *full = starts_with(text, "~/") ? caller_expand(caller, text) : xstrdup(text);

    if (!can_be_path(full) || (full[0] != '/' && !caller->cwd))
        return;
    AUTO_FREE char *place = path_tidy(caller->cwd ? caller->cwd : "/", full);

    if (variable->part)
        add_part(variable->part, place, paths);
    else if (variable->pattern)
        strings_adopt(patterns, path_join(place, variable->pattern));
    else
        strings_add(paths, place);
}

/* The value, if this NAME=VALUE sets the variable; else NULL. */
static const char *value_for(const struct secret_variable *variable, const char *setting)
{
    size_t len = strlen(variable->name);
    int order = variable->form == ANY_CASE ? strncasecmp(setting, variable->name, len)
                                           : strncmp(setting, variable->name, len);

    return order == 0 && setting[len] == '=' ? setting + len + 1 : NULL;
}

static void add_variable(const struct caller *caller, const struct secret_variable *variable,
                         struct strings *paths, struct strings *patterns)
{
    const char *separators = variable->form == PATH_LIST ? ":" : "";

    for (char *const *setting = caller->variables; *setting; setting++) {
        const char *value = value_for(variable, *setting);
        AUTO_FREE char *list = value ? xstrdup(value) : NULL;

        for (char *rest = list; rest;)
            add_place(caller, variable, strsep(&rest, separators), paths, patterns);
    }
}

void secrets_list(const struct caller *caller, struct strings *paths, struct strings *patterns)
{
    strings_adopt(paths, caller_state_dir(caller));
    add_part("", caller->home, paths);
    if (!path_is_same(caller->account_home, caller->home))
        add_part("", caller->account_home, paths);
    for (size_t i = 0; i < COUNT(variables); i++)
        add_variable(caller, &variables[i], paths, patterns);
    for (size_t i = 0; i < COUNT(secrets); i++)
        if (secrets[i][0] == '/')
            strings_add(strchr(secrets[i], '*') ? patterns : paths, secrets[i]);
}

const char *secrets_empty_text(const char *path)
{
    if (ends_with(path, "/settings.xml"))
        return "<settings/>\n";
    if (ends_with(path, "/settings-security.xml"))
        return "<settingsSecurity/>\n";
    return ends_with(path, ".json") ? "{}\n" : NULL;
}
