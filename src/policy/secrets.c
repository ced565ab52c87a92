#include "policy/secrets.h"

#include "base/path.h"

/* Relative ones lie in a home. sbxrun-security(7) gives this list, and a test compares them. */
/* clang-format off */
static const char *const secrets[] = {
    /* Keys and passwords. */
    ".ssh", ".gnupg", ".pki", ".password-store", ".netrc", ".authinfo", ".Xauthority",
    ".config/age", ".config/sops", ".config/op", ".config/Bitwarden CLI",
    ".local/share/keyrings", ".local/share/kwalletd", ".local/share/python_keyring",
    /* Clouds and clusters. */
    ".aws", ".azure", ".kube", ".docker", ".oci", ".boto", ".s3cfg", ".gsutil", ".vault-token",
    ".terraformrc", ".terraform.d/credentials.tfrc.json", ".pulumi/credentials.json",
    ".config/gcloud", ".config/doctl", ".config/hcloud", ".config/rclone", ".config/openstack",
    ".config/containers/auth.json", ".config/helm/registry",
    /* Code hosts and package registries. */
    ".git-credentials", ".config/git/credentials", ".config/gh", ".config/hub",
    ".config/glab-cli", ".config/github-copilot", ".subversion/auth",
    ".npmrc", ".yarnrc.yml", ".pypirc", ".config/pypoetry/auth.toml", ".gem/credentials",
    ".cargo/credentials", ".cargo/credentials.toml", ".m2/settings.xml",
    ".m2/settings-security.xml", ".gradle/gradle.properties", ".config/composer/auth.json",
    ".composer/auth.json", ".cache/huggingface/token", ".kaggle",
    ".claude/.credentials.json", ".codex/auth.json",
    /* Databases and mail. */
    ".pgpass", ".my.cnf", ".mylogin.cnf", ".msmtprc", ".thunderbird",
    /* Browsers. */
    ".mozilla", ".config/mozilla", ".config/google-chrome", ".config/chromium",
    ".config/BraveSoftware", ".config/microsoft-edge", ".config/vivaldi", ".config/opera",
    "snap/firefox", "snap/chromium", ".var/app",
    /* History. */
    ".bash_history", ".zsh_history", ".sh_history", ".history", ".python_history",
    ".node_repl_history", ".psql_history", ".mysql_history", ".sqlite_history",
    ".rediscli_history", ".viminfo", ".local/share/fish/fish_history", ".local/share/atuin",
    /* The system's. */
    "/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh/ssh_host_*_key",
    "/etc/ssl/private", "/etc/pki/tls/private", "/etc/krb5.keytab", "/etc/letsencrypt",
    "/etc/wireguard", "/etc/NetworkManager/system-connections",
};
/* clang-format on */

/* A variable that moves part of a home elsewhere takes the secrets in that part along. */
static const struct {
    const char *variable, *part;
} moves[] = {
    {"XDG_CONFIG_HOME", ".config"},
    {"XDG_DATA_HOME", ".local/share"},
    {"XDG_CACHE_HOME", ".cache"},
    {"CARGO_HOME", ".cargo"},
    {"GRADLE_USER_HOME", ".gradle"},
    {"GNUPGHOME", ".gnupg"},
    {"DOCKER_CONFIG", ".docker"},
    {"CLOUDSDK_CONFIG", ".config/gcloud"},
    {"GH_CONFIG_DIR", ".config/gh"},
    {"PASSWORD_STORE_DIR", ".password-store"},
    {"KUBECONFIG", ".kube"},
    {"AWS_SHARED_CREDENTIALS_FILE", ".aws"},
    {"GOOGLE_APPLICATION_CREDENTIALS", ".config/gcloud"},
    {"NPM_CONFIG_USERCONFIG", ".npmrc"},
    {"NETRC", ".netrc"},
    {"PGPASSFILE", ".pgpass"},
    {"HISTFILE", ".history"},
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

void secrets_list(const struct caller *caller, struct strings *paths, struct strings *patterns)
{
    strings_adopt(paths, caller_state_dir(caller));
    add_part("", caller->home, paths);
    if (!path_is_same(caller->account_home, caller->home))
        add_part("", caller->account_home, paths);
    for (size_t i = 0; i < COUNT(moves); i++)
        add_part(moves[i].part, caller_getenv(caller, moves[i].variable), paths);
    for (size_t i = 0; i < COUNT(secrets); i++)
        if (secrets[i][0] == '/')
            strings_add(strchr(secrets[i], '*') ? patterns : paths, secrets[i]);
}
