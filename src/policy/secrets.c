#include "policy/secrets.h"

#include "base/alloc.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/pattern.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

/* An owner can change a mode, and a directory that cannot be listed may give up files by name. */
static bool is_within_reach(const char *path, const struct stat *found)
{
    return found->st_uid == getuid() || faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) == 0 ||
           errno != EACCES ||
           (S_ISDIR(found->st_mode) &&
            (faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) == 0 || errno != EACCES));
}

/* Takes over the path. */
static void consider(char *path, struct strings *paths)
{
    struct stat found;

    if (stat(path, &found) == 0 ? is_within_reach(path, &found)
                                : errno != ENOENT && errno != ENOTDIR)
        strings_adopt(paths, path);
    else
        free(path);
}

static bool find_system(const char *pattern, struct strings *paths, struct error *err)
{
    struct strings matches = {0};
    bool ok = true;

    if (strchr(pattern, '*'))
        ok = pattern_expand(pattern, &matches) ||
             fail_errno(err, "cannot tell whether to hide %s", pattern);
    else
        strings_add(&matches, pattern);
    for (size_t i = 0; ok && i < matches.count; i++)
        consider(xstrdup(matches.items[i]), paths);
    strings_free(&matches);
    return ok;
}

/* Most are absent, and every run waits for this, so that is found out in the quickest way. */
static void find_in_home(const char *home, struct strings *paths)
{
    int dir = open(home, O_PATH | O_CLOEXEC);
    struct stat found;

    if (dir < 0 && errno == ENOENT)
        return;
    for (size_t i = 0; i < COUNT(secrets); i++)
        if (secrets[i][0] != '/' && (fstatat(dir, secrets[i], &found, 0) == 0 || errno != ENOENT))
            consider(path_join(home, secrets[i]), paths);
    fd_close(&dir);
}

static void find_moved(const char *part, const char *place, struct strings *paths)
{
    for (size_t i = 0; place && place[0] == '/' && i < COUNT(secrets); i++)
        if (path_within(secrets[i], part))
            consider(path_move(secrets[i], part, place), paths);
}

bool secrets_find(const struct caller *caller, struct strings *paths, struct error *err)
{
    consider(caller_state_dir(caller), paths);
    find_in_home(caller->home, paths);
    if (caller->account_home && strcmp(caller->account_home, caller->home) != 0)
        find_in_home(caller->account_home, paths);
    for (size_t i = 0; i < COUNT(moves); i++)
        find_moved(moves[i].part, getenv(moves[i].variable), paths);
    for (size_t i = 0; i < COUNT(secrets); i++)
        if (secrets[i][0] == '/' && !find_system(secrets[i], paths, err))
            return false;
    return true;
}
