/* From options to the mount table, on a machine that is only a list of files. */
#include "unit.h"

#include "base/alloc.h"
#include "policy/parse.h"
#include "policy/view.h"

#include <errno.h>
#include <fnmatch.h>

#define UID 1000

/* A directory ends with a slash, "A>B" is a symlink, and nothing can be reached beneath "locked".
 */
static const char *const files[] = {
    "/",
    "/proc/",
    "/dev/",
    "/dev/kvm",
    "/tmp/",
    "/run/",
    "/var/",
    "/var/tmp/",
    "/usr/",
    "/usr/bin/",
    "/lib>/usr",
    "/h/",
    "/h/.ssh/",
    "/h/.ssh/config",
    "/h/.netrc>/h/dot/netrc",
    "/h/dot/",
    "/h/dot/netrc",
    "/h/p/",
    "/h/p/a.key",
    "/h/p/sub/",
    "/h/p/sub/conf",
    "/h/p/out>/usr",
    "/h/p/locked/",
    "/tmp/here/",
};

/* The line of `files` for a real path, or NULL. */
static const char *look_up(const char *path)
{
    size_t len = strlen(path);

    for (size_t i = 0; i < COUNT(files); i++)
        if (strncmp(files[i], path, len) == 0 &&
            (!files[i][len] || files[i][len] == '>' || strcmp(files[i] + len, "/") == 0))
            return files[i];
    return NULL;
}

static bool fake_resolve(const char *path, struct resolved *found)
{
    AUTO_FREE char *names = xstrdup(path + 1);

    *found = (struct resolved){.path = "/", .exists = true, .stat = {.st_mode = S_IFDIR}};
    for (char *rest = names, *name; (name = strsep(&rest, "/")) && *name;) {
        AUTO_FREE char *next = path_join(found->path, name);
        const char *line = look_up(next), *target = line ? strchr(line, '>') : NULL;
        bool locked = ends_with(found->path, "/locked");

        snprintf(found->path, sizeof(found->path), "%s", target ? target + 1 : next);
        if (locked) {
            errno = EACCES;
            return false;
        }
        if (target) {
            strings_add(&found->links, next);
            strings_add(&found->targets, target + 1);
            line = look_up(target + 1);
        }
        found->exists = line != NULL;
        if (line) {
            found->existing = strlen(found->path);
            found->stat =
                (struct stat){.st_mode = ends_with(line, "/") ? S_IFDIR : S_IFREG, .st_uid = UID};
        }
    }
    found->existing = MAX(found->existing, 1);
    return true;
}

static bool fake_expand(const char *pattern, struct strings *paths, struct strings *locked)
{
    (void)locked;
    strings_add(paths, pattern);
    for (size_t i = 1; i < COUNT(files); i++) {
        AUTO_FREE char *path =
            xstrndup(files[i], strcspn(files[i], ">") - ends_with(files[i], "/"));

        if (fnmatch(pattern, path, FNM_PATHNAME) == 0)
            strings_add(paths, path);
    }
    return true;
}

static bool fake_list(const char *dir, struct strings *names)
{
    AUTO_FREE char *pattern = path_join(dir, "*");
    AUTO_STRINGS struct strings paths = {0};

    fake_expand(pattern, &paths, NULL);
    for (size_t i = 1; i < paths.count; i++)
        strings_add(names, path_name(paths.items[i]));
    return true;
}

static bool fake_read(const char *path, uint64_t most, struct buf *bytes)
{
    (void)path, (void)most, (void)bytes;
    errno = ENOENT;
    return false;
}

static bool fake_may_be_read(const char *path)
{
    return look_up(path) != NULL;
}

/* Takes lines of policy, with ";" between them. Gives the mounts that no plain run has. */
static void table(const char *lines, struct buf *out)
{
    static const char *const usual[] = {
        "read /",        "proc /proc",    "dev /dev",     "memory /tmp",       "memory /run",
        "dir /run/lock", "disk /var/tmp", "hide /h/.ssh", "hide /h/dot/netrc", NULL};
    const struct host host = {.resolve = fake_resolve,
                              .expand = fake_expand,
                              .read = fake_read,
                              .list = fake_list,
                              .may_be_read = fake_may_be_read,
                              .temp = "/temp"};
    const struct caller caller = {
        .uid = UID, .cwd = "/h/p", .home = "/h", .variables = (char *[]){"PATH=/usr/bin", NULL}};
    AUTO_FREE char *text = xstrdup(lines);
    AUTO(policy_free) struct policy policy = {0};
    AUTO(view_free) struct view view = {0};
    AUTO_STRINGS struct strings expected = {0};
    AUTO_STRINGS struct strings unusual = {0};
    struct error err;

    for (char *end; (end = strchr(text, ';'));)
        *end = '\n';
    policy_init(&policy);
    ck_assert_msg(policy_parse(&policy, span_of(text), "test", caller.cwd, &err), "%s", err.text);
    ck_assert(policy_finish(&policy, &err));
    if (!accepted(view_plan(&view, &policy, &caller, &host, &err), &err, out))
        return;
    strings_add_array(&expected, usual);
    FOR_EACH_MOUNT (mount, &view.mounts) {
        AUTO_FREE char *line = xasprintf("%s %s", mount_kind_names[mount->kind], mount->path);

        if (!strings_has(&expected, line))
            strings_add(&unusual, line);
    }
    for (size_t i = 0; i < expected.count; i++) {
        const char *path = strchr(expected.items[i], '/');

        if (strcmp(path, "/run/lock") != 0 &&
            strcmp(mounts_find(&view.mounts, path)->path, path) != 0)
            strings_adopt(&unusual, xasprintf("no %s", expected.items[i]));
    }
    join(&unusual, out);
}

TEST(a_secret_shows_only_if_an_option_names_it)
{
    static const struct row rows[] = {
        {"", ""},
        {"read = ~", ""},
        {"chdir = ~/.ssh", ""},
        {"write = ~", "write /h|write /h/dot"},
        {"read = ~/.ssh/config", "read /h/.ssh/config"},
        {"read = ~/.ssh", "no hide /h/.ssh"},
        {"read = ~/.netrc", "no hide /h/dot/netrc"},
    };

    expect_rows(table, rows);
}

TEST(what_is_protected_in_the_scratch_cannot_be_moved_away)
{
    static const struct row rows[] = {
        {"scratch = .;hide = *.key", "write /h/p|hide /h/p/a.key"},
        {"scratch = .;read = sub/conf", "write /h/p|write /h/p/sub|read /h/p/sub/conf"},
        {"scratch = .;result = sub/r.json", "write /h/p|write /h/p/sub"},
        {"write = .;scratch = new;result = new/r.json", "write /h/p|write /h/p/new"},
        {"scratch = .;hide = locked/key", "write /h/p|hide /h/p/locked"},
    };

    expect_rows(table, rows);
}

TEST(a_path_that_cannot_have_its_rule_is_refused)
{
    static const struct row rows[] = {
        {"scratch = .;read = out", "refused: --read /h/p/out: /h/p/out is a symlink beneath..."},
        {"write = .;scratch = out/new",
         "refused: --scratch /h/p/out/new: /h/p/out is a symlink..."},
        {"write = absent", "refused: --write /h/p/absent: no such file..."},
        {"write = /proc", "refused: --write /proc: the sandbox has a /proc..."},
        {"read = /dev/kvm", "refused: --read /dev/kvm: a device can only be given with --write"},
        {"overlay = a.key", "refused: --overlay /h/p/a.key: not a directory..."},
        {"write = /dev/kvm", "device /dev/kvm"},
    };

    expect_rows(table, rows);
}

TEST(a_mount_point_is_never_made_on_the_host)
{
    static const struct row rows[] = {
        {"scratch = .;scratch-at = /tmp/w", "write /h/p|write /tmp/w"},
        {"scratch = .;scratch-at = /usr/w", "write /h/p|skeleton /usr|read /usr/bin|write /usr/w"},
        {"scratch = sub;write = .;scratch-at = /h/p/w",
         "refused: --scratch-at /h/p/w: /h/p/w would..."},
        {"chdir = /tmp/here", "read /tmp/here"},
    };

    expect_rows(table, rows);
}

TEST(a_view_and_a_home_are_rules_like_any_other)
{
    static const struct row rows[] = {
        {"home = private", "home /h|read /h/p|no hide /h/.ssh|no hide /h/dot/netrc"},
        {"project = yes",
         "skeleton /|home /h|write /h/p|link /lib|read /usr|no hide /h/.ssh|no hide /h/dot/netrc"},
        {"project = yes;view = host", "write /h/p"},
        {"project = yes;scratch = ~", "refused: --project: /h is your home..."},
        {"home = ~", "refused: --home ~: that is your real home..."},
        {"home = a.key", "refused: --home /h/p/a.key: not a directory..."},
        {"home = ~/dot", "refused: --home ~/dot: it holds /h/dot/netrc..."},
    };

    expect_rows(table, rows);
}
