#include "base/resolve.h"

#include <bsd/string.h>
#include <fcntl.h>
#include <unistd.h>

#define MOST_LINKS 40

static void drop_last_name(char *path)
{
    char *slash = strrchr(path, '/');

    if (slash)
        *slash = '\0';
}

static bool too_long(void)
{
    errno = ENAMETOOLONG;
    return false;
}

/* An absolute path, as the *at calls need it to start from `root`. */
static const char *from(int root, const char *path)
{
    return root == AT_FDCWD ? path : path + 1;
}

static bool look(int root, struct resolved *found)
{
    return fstatat(root, from(root, found->path), &found->stat,
                   AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0;
}

/* Puts the target of the symlink at found->path in front of the names still to be walked. */
static bool follow(int root, struct resolved *found, const char *rest, char todo[PATH_MAX])
{
    char target[PATH_MAX];
    ssize_t len = readlinkat(root, from(root, found->path), target, sizeof(target) - 1);

    if (len < 0)
        return false;
    if (found->links.count == MOST_LINKS) {
        errno = ELOOP;
        return false;
    }
    target[len] = '\0';
    strings_add(&found->links, found->path);
    strings_add(&found->targets, target);
    if (target[0] == '/')
        found->path[0] = '\0';
    drop_last_name(found->path);
    if (strlcat(target, rest, sizeof(target)) >= sizeof(target))
        return too_long();
    strlcpy(todo, target, PATH_MAX);
    return true;
}

static bool walk(int root, const char *path, bool follows_last, struct resolved *found)
{
    char todo[PATH_MAX];
    const char *next = todo;
    bool looked = false; /* found->stat describes found->path */

    *found = (struct resolved){.exists = true};
    if (strlcpy(todo, path, sizeof(todo)) >= sizeof(todo))
        return too_long();
    while (*(next += strspn(next, "/"))) {
        const char *name = next;
        size_t len = strcspn(name, "/"), used = strlen(found->path);

        next += len;
        looked = false;
        if (len <= 2 && strncmp(name, "..", len) == 0) {
            if (len == 2 && !found->exists)
                return false;
            if (len == 2)
                drop_last_name(found->path);
            continue;
        }
        if (used + 1 + len >= sizeof(found->path))
            return too_long();
        found->path[used] = '/';
        *(char *)mempcpy(found->path + used + 1, name, len) = '\0';
        if (!found->exists)
            continue;
        if (!look(root, found)) {
            if (errno != ENOENT && errno != ENOTDIR)
                return false;
            found->exists = false;
            found->existing = MAX(used, 1);
        } else if (S_ISLNK(found->stat.st_mode) && (*next || follows_last)) {
            if (!follow(root, found, next, todo))
                return false;
            next = todo;
        } else {
            looked = true;
        }
    }
    if (!found->path[0])
        strlcpy(found->path, "/", sizeof(found->path));
    if (!found->exists)
        return true;
    found->existing = strlen(found->path);
    return looked || look(root, found);
}

bool resolve(const char *path, struct resolved *found)
{
    return walk(AT_FDCWD, path, true, found);
}

bool resolve_in(int root, const char *path, struct resolved *found)
{
    return walk(root, path, true, found);
}

bool resolve_entry_in(int root, const char *path, struct resolved *found)
{
    return walk(root, path, false, found);
}
