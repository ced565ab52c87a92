#include "policy/advice.h"

#include "base/alloc.h"
#include "policy/software.h"

#include <fnmatch.h>

/* clang-format off */
/* What a login, a shell, git or an editor runs unasked. Relative ones lie in a home. */
static const char *const start_up_files[] = {
    ".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases",
    ".bashrc.d", ".zshenv", ".zprofile", ".zshrc", ".zlogin", ".zlogout", ".kshrc", ".cshrc",
    ".tcshrc", ".login", ".config/fish", ".inputrc", ".pam_environment", ".xprofile", ".xinitrc",
    ".xsession", ".xsessionrc", ".config/autostart", ".config/environment.d", ".config/systemd",
    ".local/share/systemd", ".gitconfig", ".config/git", ".vimrc", ".vim", ".config/nvim",
    ".emacs", ".emacs.d", ".tmux.conf", "/etc", "/var/spool/cron", "/boot",
};

#define NAME_SERVICE "a name service, which programs do without"
#define SYSTEM_LOG "the system's log, which programs do without"
#define CACHE "a cache or log, which programs do without"
#define OWN_CACHE "a tool's cache or state; the sandbox has its own"

/* Each pattern stands for what lies beneath it too. "~" is a home that the sandbox covers. */
static const struct {
    enum block_action action;
    const char *pattern, *reason;
} routines[] = {
    {BLOCK_WRITE,   "*/__pycache__",             "a bytecode cache, which Python does without"},
    {BLOCK_WRITE,   "/var/cache/fontconfig",     CACHE},
    {BLOCK_WRITE,   "*/.cache/fontconfig",       CACHE},
    {BLOCK_WRITE,   "*/.config/go/telemetry",    CACHE},
    {BLOCK_WRITE,   "*/.wget-hsts",              CACHE},
    {BLOCK_WRITE,   "*/.lesshs[tQ]",             CACHE},
    {BLOCK_READ,    "/tmp/hsperfdata_*",         CACHE},
    {BLOCK_CONNECT, "*/run/nscd",                NAME_SERVICE},
    {BLOCK_CONNECT, "/run/systemd/resolve",      NAME_SERVICE},
    {BLOCK_CONNECT, "/run/avahi-daemon",         NAME_SERVICE},
    {BLOCK_CONNECT, "/run/nslcd",                NAME_SERVICE},
    {BLOCK_CONNECT, "/var/lib/sss",              NAME_SERVICE},
    {BLOCK_READ,    "/var/lib/sss",              NAME_SERVICE},
    {BLOCK_READ,    "/var/lib/extrausers",       NAME_SERVICE},
    {BLOCK_READ,    "/run/systemd/userdb",       NAME_SERVICE},
    {BLOCK_CONNECT, "/dev/log",                  SYSTEM_LOG},
    {BLOCK_CONNECT, "/run/systemd/journal",      SYSTEM_LOG},
    {BLOCK_READ,    "/.dockerenv",               "a sign of a container"},
    {BLOCK_READ,    "/run/.containerenv",        "a sign of a container"},
    {BLOCK_READ,    "~/.npm",                    OWN_CACHE},
    {BLOCK_READ,    "~/.cache/node*",            OWN_CACHE},
    {BLOCK_READ,    "~/.cache/pnpm",             OWN_CACHE},
    {BLOCK_READ,    "~/.local/*/pnpm",           OWN_CACHE},
    {BLOCK_READ,    "~/.cache/yarn",             OWN_CACHE},
    {BLOCK_READ,    "~/.cache/pip",              OWN_CACHE},
    {BLOCK_READ,    "~/.cache/uv",               OWN_CACHE},
    {BLOCK_READ,    "~/.cache/fontconfig",       OWN_CACHE},
    {BLOCK_READ,    "~/.cache/go-build",         OWN_CACHE},
    {BLOCK_READ,    "~/.config/go/telemetry",    OWN_CACHE},
    {BLOCK_READ,    "~/go/pkg",                  OWN_CACHE},
    {BLOCK_READ,    "~/.cargo/registry",         OWN_CACHE},
    {BLOCK_READ,    "~/.cargo/git",              OWN_CACHE},
    {BLOCK_READ,    "~/.cargo/.*-cache*",        OWN_CACHE},
    {BLOCK_READ,    "~/.m2/repository",          OWN_CACHE},
    {BLOCK_READ,    "~/.gradle/caches",          OWN_CACHE},
    {BLOCK_READ,    "~/.config/git/ignore",      OWN_CACHE},
};
/* clang-format on */

static void add_real(const struct host *host, const char *dir, const char *name,
                     struct strings *paths)
{
    AUTO_FREE char *path = path_tidy(dir, name);
    AUTO_RESOLVED struct resolved found = {0};

    strings_add(paths, host->resolve(path, &found) ? found.path : path);
}

void advisor_init(struct advisor *advisor, const struct view *view, const struct policy *policy,
                  const struct caller *caller, const struct host *host)
{
    AUTO_STRINGS struct strings search = {0};

    *advisor = (struct advisor){.view = view, .policy = policy};
    add_real(host, "/", caller->home, &advisor->homes);
    if (caller->account_home)
        add_real(host, "/", caller->account_home, &advisor->homes);
    for (size_t i = 0; i < advisor->homes.count; i++)
        for (size_t j = 0; j < COUNT(start_up_files); j++)
            add_real(host, advisor->homes.items[i], start_up_files[j], &advisor->start_up);
    caller_search_path(caller, "PATH", &search);
    for (size_t i = 0; i < search.count; i++)
        add_real(host, "/", search.items[i], &advisor->search_path);
    for (size_t i = 0; i < policy->call.policy_files.count; i++) {
        AUTO_FREE char *path = caller_expand(caller, policy->call.policy_files.items[i]);

        add_real(host, "/", path, &advisor->policy_files);
    }
    FOR_EACH_MOUNT (mount, &view->mounts)
        if (mount->rank == RANK_GUARD)
            strings_add(&advisor->repositories, mount->source);
}

void advisor_free(struct advisor *advisor)
{
    strings_free(&advisor->homes);
    strings_free(&advisor->policy_files);
    strings_free(&advisor->start_up);
    strings_free(&advisor->search_path);
    strings_free(&advisor->repositories);
}

const struct mount *advice_find_hiding(const struct view *view, const char *path)
{
    const struct mount *closest = NULL;

    FOR_EACH_MOUNT (rule, &view->overriding)
        if (rule->kind == MOUNT_HIDE && path_within(path, rule->path) &&
            (!closest || path_within(rule->path, closest->path)))
            closest = rule;
    return closest;
}

static bool holds_any(const char *dir, const struct strings *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        if (path_within(paths->items[i], dir))
            return true;
    return false;
}

static bool touches(const char *path, const struct strings *others)
{
    return holds_any(path, others) || path_within_any(path, others);
}

static bool holds_secret(const struct view *view, const char *dir)
{
    FOR_EACH_MOUNT (rule, &view->overriding)
        if (rule->kind == MOUNT_HIDE && rule->rank == RANK_DEFAULT && path_within(rule->path, dir))
            return true;
    return false;
}

static const char *caution_for(const struct advisor *advisor, const struct need *need)
{
    const struct mount *hiding = advice_find_hiding(advisor->view, need->real);
    const char *path = need->real;
    AUTO_FREE char *dir = path_parent(path);

    if (S_ISSOCK(need->mode))
        return "a host's socket";
    if (hiding)
        return hiding->rank == RANK_ASKED ? "a path that you hid" : "a secret";
    if (path_within(path, "/dev") && !path_within(path, "/dev/shm"))
        return "a device";
    if (need->kind == MOUNT_READ)
        return holds_secret(advisor->view, path) ? "it holds secrets" : NULL;
    if (need->has_git || fnmatch("*/.git", path, FNM_LEADING_DIR) == 0 ||
        touches(path, &advisor->repositories))
        return "git on the host obeys what is in .git";
    if (touches(path, &advisor->policy_files))
        return "the policy file could be changed";
    if (touches(path, &advisor->start_up))
        return "a start-up file could be changed";
    if (holds_any(path, &advisor->search_path) ||
        (!S_ISDIR(need->mode) && strings_has(&advisor->search_path, dir)))
        return "a program in PATH could be changed";
    if (software_has(path))
        return "the system's software could be changed";
    return holds_secret(advisor->view, path) ? "it holds secrets" : NULL;
}

/* Whether an option that was given names the same path, and would win or is the same. */
static bool is_overridden(const struct advisor *advisor, const struct need *need)
{
    FOR_EACH_MOUNT (rule, &advisor->view->overriding)
        if (rule->rank == RANK_ASKED && strcmp(rule->path, need->real) == 0 &&
            mount_kinds[rule->kind].strength >= mount_kinds[need->kind].strength)
            return true;
    return need->kind == MOUNT_WRITE && strings_has(&advisor->policy_files, need->real);
}

static const char *routine_reason(const struct advisor *advisor, const struct block *block)
{
    const char *home = path_within_any(block->target, &advisor->homes);
    AUTO_FREE char *in_home = NULL;

    if (home && policy_home(advisor->policy) != HOME_HOST)
        in_home = path_move(block->target, home, "~");
    for (size_t i = 0; i < COUNT(routines); i++) {
        const char *path = routines[i].pattern[0] == '~' ? in_home : block->target;

        if (routines[i].action != block->action || !path)
            continue;
        /* On its way to such a place, a tool asks whether ~/.cache is there. */
        if (fnmatch(routines[i].pattern, path, FNM_LEADING_DIR) == 0 ||
            (path == in_home && block->weight == BLOCK_PROBE &&
             path_within(routines[i].pattern, path)))
            return routines[i].reason;
    }
    return NULL;
}

void advice_for_path(const struct advisor *advisor, const struct need *need, struct block *block)
{
    const char *routine = routine_reason(advisor, block), *caution = caution_for(advisor, need);

    if (routine && !advice_find_hiding(advisor->view, need->real)) {
        block_make_routine(block, routine);
        return;
    }
    /* A tool's settings can go into a home that is thrown away, but a backup must not. */
    if (need->entry && strings_has(&advisor->homes, need->real)) {
        if (need->entry[0] == '.' && !need->entry_exists &&
            policy_home(advisor->policy) == HOME_HOST)
            strings_add_all(&block->allow, "--home", "private");
        return;
    }
    if (caution)
        block->caution = xstrdup(caution);
    if (!is_overridden(advisor, need) && strcmp(need->real, "/dev") != 0)
        strings_add_all(&block->allow, need->kind == MOUNT_READ ? "--read" : "--write",
                        need->spelled);
}
