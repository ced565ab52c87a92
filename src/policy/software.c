#include "policy/software.h"

#include "base/alloc.h"
#include "policy/environment.h"

/* sbxrun(1) gives these three tables, and a test compares them. */
/* clang-format off */
static const char *const system_paths[] = {
    "/usr", "/etc", "/opt", "/sys", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
    "/nix/store", "/gnu/store", "/snap",
    "/var/lib/dpkg", "/var/lib/rpm", "/var/lib/pacman", "/var/lib/alternatives",
    "/var/lib/ca-certificates", "/var/cache/fontconfig", "/var/lib/texmf", "/var/lib/gems",
    "/var/lib/ghc",
};

static const char *const home_installs[] = {
    ".rustup", ".cargo/bin", "go/bin", ".nvm", ".volta", ".local/share/fnm", ".pyenv", ".rbenv",
    ".asdf", ".tool-versions", ".local/share/mise", ".config/mise/config.toml", ".sdkman",
    "miniconda3", "anaconda3", "miniforge3", "mambaforge", "micromamba", ".conda/envs",
    ".local/pipx", ".local/share/pipx", ".local/share/uv/python", ".local/share/uv/tools",
    ".local/bin", ".local/lib", ".npm-global", ".npm-packages", ".cache/ms-playwright",
};

static const char *const toolchain_variables[] = {
    "ANDROID_HOME", "ASDF_DATA_DIR", "CONDA_PREFIX", "DOTNET_ROOT", "GEM_HOME", "GOROOT",
    "JAVA_HOME", "NVM_DIR", "PYENV_ROOT", "RBENV_ROOT", "RUSTUP_HOME", "VIRTUAL_ENV",
    "PLAYWRIGHT_BROWSERS_PATH", NULL,
};

/* pnpm's directory mixes programs with its store. Each version of a program is shown by itself, so
   that the sandbox has a store of its own and can install another version. */
static const char *const pnpm_programs[] = {
    "bin", "global", "nodejs", "nodejs_current", ".tools/*/*",
    "store/*/links/@/pnpm/*", "store/*/links/@/node/*", "store/*/links/@pnpm/*/*",
};
/* clang-format on */

/* What a program in PREFIX/bin needs of its PREFIX, if that has the mark of a known toolchain. */
static const struct {
    const char *mark, *needed;
} unpacked[] = {
    {"lib/node_modules", "lib/node_modules"},
    {"include/node", "include/node"},
    {"pkg/tool", "."},     /* Go */
    {"bin/m2.conf", "."},  /* Maven */
    {"lib/cli.js", "lib"}, /* Yarn */
    {"doc/cmake", "share"},
    {"lib/jvm.cfg", "."},
    {"pyvenv.cfg", "."},
    {"conda-meta", "."},
};

bool software_has(const char *path)
{
    for (size_t i = 0; i < COUNT(system_paths); i++)
        if (path_within(path, system_paths[i]))
            return true;
    return false;
}

bool software_lies_in(const char *path)
{
    for (size_t i = 0; i < COUNT(system_paths); i++)
        if (path_within(system_paths[i], path))
            return true;
    return strcmp(path, "/usr/local") == 0;
}

static void show(struct rules *rules, const char *path)
{
    AUTO_RESOLVED struct resolved found = {0};

    if (rules_find(rules, path, &found))
        rules_show(rules, &found);
}

static void show_unless_home(struct rules *rules, const char *dir, const char *name)
{
    AUTO_FREE char *path = path_tidy(dir, name);
    AUTO_RESOLVED struct resolved found = {0};

    if (rules_find(rules, path, &found) && !rules_holds_home(rules, found.path))
        rules_show(rules, &found);
}

/* Shows `name` in each path that the variables hold. */
static void show_named(struct rules *rules, const char *const *variables, const char *name)
{
    AUTO_STRINGS struct strings paths = {0};

    for (; *variables; variables++)
        rules_paths_in(rules, *variables, &paths);
    for (size_t i = 0; i < paths.count; i++)
        show_unless_home(rules, paths.items[i], name);
}

static void show_prefix(struct rules *rules, const char *bin)
{
    AUTO_FREE char *prefix = path_parent(bin);

    if (ends_with(bin, "/node_modules/.bin"))
        show_unless_home(rules, prefix, ".");
    /* ~/.local is a prefix too, but holds much else, and the table has its part. */
    if (strcmp(path_name(bin), "bin") != 0 || software_has(bin) || ends_with(prefix, "/.local"))
        return;
    for (size_t i = 0; i < COUNT(unpacked); i++) {
        AUTO_FREE char *mark = path_join(prefix, unpacked[i].mark);
        AUTO_RESOLVED struct resolved found = {0};

        if (rules_find(rules, mark, &found) && !path_within_any(found.path, &rules->writable))
            show_unless_home(rules, prefix, unpacked[i].needed);
    }
}

static void show_pnpm(struct rules *rules, const char *dir)
{
    AUTO_STRINGS struct strings names = {0};
    AUTO_STRINGS struct strings paths = {0};
    AUTO_STRINGS struct strings locked = {0};

    if (!rules->host->list(dir, &names))
        return;
    /* Until version 11, the commands are files at the top. */
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(dir, names.items[i]);
        AUTO_RESOLVED struct resolved found = {0};

        if (rules_find(rules, path, &found) && S_ISREG(found.stat.st_mode))
            rules_show(rules, &found);
    }
    for (size_t i = 0; i < COUNT(pnpm_programs); i++) {
        AUTO_FREE char *pattern = path_join(dir, pnpm_programs[i]);

        rules->host->expand(pattern, &paths, &locked);
    }
    for (size_t i = 0; i < paths.count; i++)
        show_unless_home(rules, paths.items[i], ".");
}

static void show_toolchains(struct rules *rules)
{
    AUTO_FREE char *pnpm = path_tidy(rules->caller->home, PNPM_HOME);
    AUTO_STRINGS struct strings search = {0};

    show_pnpm(rules, pnpm);
    rules_paths_in(rules, "PATH", &search);
    for (size_t i = 0; i < search.count; i++) {
        AUTO_FREE char *dir = path_tidy("/", search.items[i]);

        if (strcmp(dir, pnpm) != 0)
            show_unless_home(rules, dir, ".");
        show_prefix(rules, dir);
    }
    show_named(rules, toolchain_variables, ".");
    show_named(rules, (const char *const[]){"GOPATH", "CARGO_HOME", NULL}, "bin");
    for (size_t i = 0; i < rules->real_homes.count; i++)
        for (size_t j = 0; j < COUNT(home_installs); j++)
            show_unless_home(rules, rules->real_homes.items[i], home_installs[j]);
}

/* NixOS and Guix reach their programs through /run, which is private in every view. */
static void show_path_in_run(struct rules *rules)
{
    AUTO_STRINGS struct strings search = {0};

    caller_search_path(rules->caller, "PATH", &search);
    for (size_t i = 0; i < search.count; i++) {
        AUTO_RESOLVED struct resolved found = {0};

        if (!rules_find(rules, search.items[i], &found))
            continue;

        bool touches_run = path_within(found.path, "/run");

        for (size_t j = 0; j < found.links.count; j++)
            touches_run |= path_within(found.links.items[j], "/run");
        if (touches_run)
            rules_show(rules, &found);
    }
}

static void show_workdir(struct rules *rules, const char *dir)
{
    if (policy_is_narrowed(rules->policy))
        show_unless_home(rules, dir, ".");
    else
        show(rules, dir);
}

void software_add(struct rules *rules)
{
    const struct policy *policy = rules->policy;
    AUTO_RESOLVED struct resolved run = {0};

    if (policy->view == VIEW_SYSTEM) {
        for (size_t i = 0; i < COUNT(system_paths); i++)
            show(rules, system_paths[i]);
        /* The sandbox has a /run of its own, so this makes only the link to that. */
        if (rules_find(rules, "/var/run", &run))
            rules_add_links(rules, RANK_IMPLIED, &run);
    }
    if (policy_is_narrowed(rules->policy))
        show_toolchains(rules);
    else
        show_path_in_run(rules);
    show_named(rules, environment_ca_names, ".");
    show(rules, "/etc/resolv.conf");
    if (policy_home(policy) == HOME_HOST)
        show(rules, rules->caller->home);
    if (!rules->scratch && rules->caller->cwd)
        show_workdir(rules, rules->caller->cwd);
    if (policy->chdir) {
        AUTO_FREE char *dir = rules_on_host(rules, policy->chdir);

        show_workdir(rules, dir);
    }
}
