#include "policy/project.h"

#include "base/alloc.h"
#include "policy/git_files.h"

#include <errno.h>

#define LARGEST_TEXT (4 * MIB)
#define LARGEST_INDEX (512 * MIB)
#define MOST_CONFIGS 100
#define WITHOUT_P "; or use --scratch and --view system in place of --project"

/* The project, or one of its submodules. */
struct repository {
    struct rules *rules;
    const char *top;
    struct strings configs; /* to read; each adds those that it includes */
    size_t hash_size;
};

/* A file that is missing, or that git could not read either, counts as empty. */
static bool read_file(const struct rules *rules, const char *dir, const char *name, uint64_t most,
                      struct buf *bytes, struct error *err)
{
    AUTO_FREE char *path = path_tidy(dir, name);

    if (rules->host->read(path, most, bytes) || path_is_missing(errno))
        return true;
    if (errno == EACCES && !path_within_any(path, &rules->writable))
        return true;
    return fail(
        err,
        "--project: cannot read %s (%m), so git's files cannot be guarded; mend that" WITHOUT_P,
        path);
}

/* Makes a path read-only, if it would be writable. */
static bool guard(struct rules *rules, const char *path, struct resolved *found, struct error *err)
{
    if (!rules->host->resolve(path, found)) {
        found->exists = false;
        if (!path_within_any(found->path, &rules->writable))
            return true;
        return fail(err, "--project: cannot guard %s (%m); mend that" WITHOUT_P, path);
    }
    for (size_t i = 0; i < found->links.count; i++)
        if (path_within(found->links.items[i], rules->scratch))
            return fail(err,
                        "--project: git would follow the symlink %s, which a command could "
                        "replace; remove it" WITHOUT_P,
                        found->links.items[i]);
    if (found->exists && path_within(found->path, rules->scratch))
        mounts_add(&rules->mounts, MOUNT_READ, RANK_GUARD, found->path, found->path, &found->stat);
    return true;
}

/* A path as a configuration file gives it. Free it. */
static char *spell(const struct rules *rules, const char *base, const char *value)
{
    return starts_with(value, "~/") ? caller_expand(rules->caller, value) : path_tidy(base, value);
}

static bool guard_config(struct repository *repository, const char *path, struct error *err)
{
    struct rules *rules = repository->rules;
    AUTO_FREE char *dir = path_parent(path);
    AUTO_RESOLVED struct resolved found = {0};
    AUTO_BUF struct buf text = {0};
    AUTO_STRINGS struct strings includes = {0};
    AUTO_STRINGS struct strings hooks = {0};
    AUTO_STRINGS struct strings formats = {0};

    if (!read_file(rules, "/", path, LARGEST_TEXT, &text, err))
        return false;
    git_config_values(buf_text(&text), "include", "path", &includes);
    git_config_values(buf_text(&text), "includeif", "path", &includes);
    git_config_values(buf_text(&text), "core", "hookspath", &hooks);
    git_config_values(buf_text(&text), "extensions", "objectformat", &formats);
    if (strings_has(&formats, "sha256"))
        repository->hash_size = 32;
    for (size_t i = 0; i < includes.count + hooks.count; i++) {
        bool is_include = i < includes.count;
        AUTO_FREE char *named =
            is_include ? spell(rules, dir, includes.items[i])
                       : spell(rules, repository->top, hooks.items[i - includes.count]);

        resolved_free(&found);
        if (!guard(rules, named, &found, err))
            return false;
        if (is_include && found.exists && !strings_has(&repository->configs, found.path))
            strings_add(&repository->configs, found.path);
        if (repository->configs.count > MOST_CONFIGS)
            return fail(err,
                        "--project: git's configuration includes over %d files; mend %s" WITHOUT_P,
                        MOST_CONFIGS, path);
    }
    return true;
}

static bool guard_configs(struct repository *repository, const char *git_dir, const char *common,
                          struct error *err)
{
    const struct caller *caller = repository->rules->caller;
    const char *xdg = caller_getenv(caller, "XDG_CONFIG_HOME");
    struct strings *configs = &repository->configs;

    strings_add(configs, "/etc/gitconfig");
    strings_adopt(configs, path_join(caller->home, ".gitconfig"));
    strings_adopt(configs, xdg ? path_join(xdg, "git/config")
                               : path_join(caller->home, ".config/git/config"));
    strings_adopt(configs, path_join(common, "config"));
    strings_adopt(configs, path_join(git_dir, "config.worktree"));
    for (size_t i = 0; i < configs->count; i++)
        if (!guard_config(repository, configs->items[i], err))
            return false;
    return true;
}

/* The path in a file of one line that begins with `prefix`, to free; or NULL. */
static char *read_pointer(const struct rules *rules, const char *dir, const char *name,
                          const char *prefix)
{
    AUTO_FREE char *path = path_join(dir, name);
    AUTO_BUF struct buf text = {0};

    if (!rules->host->read(path, PATH_MAX, &text) || !starts_with(buf_text(&text), prefix))
        return NULL;
    buf_truncate(&text, strcspn(buf_text(&text), "\r\n"));
    return path_tidy(dir, buf_text(&text) + strlen(prefix));
}

/*
 * Shows REPO, and returns it to free, if `git_dir` is REPO/worktrees/NAME and that names this .git
 * in turn. No command can have written the second half, so a planted .git leads nowhere.
 */
static char *show_linked(struct rules *rules, const char *dot_git, const struct resolved *git_dir)
{
    AUTO_FREE char *worktrees = path_parent(git_dir->path);
    AUTO_FREE char *repo = path_parent(worktrees);
    AUTO_FREE char *back = read_pointer(rules, git_dir->path, "gitdir", "");
    AUTO_RESOLVED struct resolved named = {0};
    AUTO_RESOLVED struct resolved found = {0};
    struct error unused;

    if (strcmp(path_name(worktrees), "worktrees") != 0 || !back || rules_holds_home(rules, repo))
        return NULL;
    if (path_within_any(git_dir->path, &rules->writable) ||
        !resolved_is_trusted(git_dir, &rules->writable, &unused))
        return NULL;
    if (!rules_find(rules, back, &named) || strcmp(named.path, dot_git) != 0 ||
        !rules_find(rules, repo, &found))
        return NULL;
    rules_show(rules, &found);
    rules_add_links(rules, RANK_IMPLIED, git_dir);
    return xstrdup(repo);
}

/* .gitmodules can be rewritten by a command, so the index is asked too. */
static bool find_submodules(const struct repository *repository, const char *git_dir,
                            struct strings *tops, struct error *err)
{
    const struct rules *rules = repository->rules;
    AUTO_BUF struct buf listed = {0};
    AUTO_BUF struct buf index = {0};
    AUTO_STRINGS struct strings paths = {0};

    if (!read_file(rules, repository->top, ".gitmodules", LARGEST_TEXT, &listed, err) ||
        !read_file(rules, git_dir, "index", LARGEST_INDEX, &index, err))
        return false;
    git_index_submodules(buf_span(&index), repository->hash_size, &paths);
    git_config_values(buf_text(&listed), "submodule", "path", &paths);
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_FREE char *top = path_tidy(repository->top, paths.items[i]);
        AUTO_RESOLVED struct resolved found = {0};

        /* git enters no submodule through a symlink. What cannot be resolved fails later. */
        if (rules->host->resolve(top, &found) && (!found.exists || found.links.count > 0))
            continue;
        if (found.links.count == 0 && path_within(found.path, repository->top) &&
            !strings_has(tops, found.path))
            strings_add(tops, found.path);
        if (tops->count > GIT_MOST_SUBMODULES)
            return fail(err, "--project: it has over %d submodules; work on one of them" WITHOUT_P,
                        GIT_MOST_SUBMODULES - 1);
    }
    return true;
}

/* Adds the repository's submodules to `tops`. */
static bool guard_repository(struct rules *rules, const char *top, struct strings *tops,
                             struct error *err)
{
    AUTO_FREE char *dot_git = path_join(top, ".git");
    AUTO_FREE char *named = read_pointer(rules, top, ".git", "gitdir: ");
    AUTO_RESOLVED struct resolved git_dir = {0};

    if (!guard(rules, dot_git, &git_dir, err))
        return false;
    if (named) {
        resolved_free(&git_dir);
        if (!guard(rules, named, &git_dir, err))
            return false;
    }
    if (!git_dir.exists)
        return true;

    AUTO_FREE char *common = named ? show_linked(rules, dot_git, &git_dir) : NULL;
    struct repository repository = {.rules = rules, .top = top, .hash_size = 20};
    bool guarded = guard_configs(&repository, git_dir.path, common ? common : git_dir.path, err);

    strings_free(&repository.configs);
    return guarded && find_submodules(&repository, git_dir.path, tops, err);
}

bool project_add(struct rules *rules, struct error *err)
{
    AUTO_STRINGS struct strings tops = {0};

    if (!rules->policy->project)
        return true;
    if (rules_holds_home(rules, rules->scratch) || strcmp(rules->scratch, "/") == 0)
        return fail(err,
                    "--project: %s is your home, or holds it; change to the project's own "
                    "directory, or name that with --scratch",
                    rules->scratch);
    strings_add(&tops, rules->scratch);
    for (size_t i = 0; i < tops.count; i++)
        if (!guard_repository(rules, tops.items[i], &tops, err))
            return false;
    return true;
}
