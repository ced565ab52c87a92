#include "base/pattern.h"

#include "base/alloc.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/signals.h"
#include "base/stall.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#define ANY_DEPTH "**"

/* A symlink to a directory is none. */
static bool is_directory(const struct dir_reader *reader, const char *entry)
{
    struct stat found;

    if (reader->type != DT_UNKNOWN)
        return reader->type == DT_DIR;
    return fstatat(reader->fd, entry, &found, AT_SYMLINK_NOFOLLOW) < 0 || S_ISDIR(found.st_mode);
}

/* A directory that cannot be listed may hold a match all the same, for whoever can get into it. */
static bool add_locked(const char *dir, struct strings *locked)
{
    struct stat found;

    if (stat(dir, &found) < 0)
        return errno == EACCES || path_is_missing(errno);
    if (found.st_uid == getuid() || faccessat(AT_FDCWD, dir, X_OK, AT_EACCESS) == 0)
        strings_add(locked, dir);
    return true;
}

static bool add_matches(const char *dir, const char *name, struct strings *matches,
                        struct strings *locked)
{
    struct dir_reader reader;

    /* A walk can be long, so it gives way to a signal. */
    if (signals_ask_to_end()) {
        errno = EINTR;
        return false;
    }
    GUARD_STALL(dir);
    AUTO_FD int fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return errno == EACCES ? add_locked(dir, locked) : path_is_missing(errno);
    dir_start(&reader, fd);
    for (const char *entry; (entry = dir_next(&reader));)
        if (strcmp(name, ANY_DEPTH) == 0 ? is_directory(&reader, entry)
                                         : fnmatch(name, entry, FNM_PERIOD) == 0)
            strings_adopt(matches, path_join(dir, entry));
    return !reader.failed;
}

static bool may_exist(const char *path)
{
    GUARD_STALL(path);
    struct stat found;

    return lstat(path, &found) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

/* Replaces the paths found so far by those that the next name leads to. */
static bool descend(struct strings *found, const char *name, struct strings *locked)
{
    AUTO_STRINGS struct strings dirs = *found;

    *found = (struct strings){0};
    for (size_t i = 0; i < dirs.count; i++) {
        AUTO_FREE char *literal = path_join(dirs.items[i], name);

        if (may_exist(literal))
            strings_add(found, literal);
        if (strpbrk(name, "*?[\\") && !add_matches(dirs.items[i], name, found, locked))
            return false;
    }
    return true;
}

static bool add_subdirectories(struct strings *found, struct strings *locked)
{
    for (size_t i = 0; i < found->count; i++)
        if (strcmp(found->items[i], "/proc") != 0 &&
            !add_matches(found->items[i], ANY_DEPTH, found, locked))
            return false;
    /* One of the starting points may have lain beneath another. */
    strings_keep_last(found, '\0');
    return true;
}

bool pattern_expand(const char *pattern, struct strings *paths, struct strings *locked)
{
    AUTO_FREE char *names = xstrdup(pattern);
    AUTO_STRINGS struct strings found = {0};
    char *rest = names + 1;

    strings_add(&found, "/");
    for (const char *name; (name = strsep(&rest, "/"));) {
        bool any_depth = strcmp(name, ANY_DEPTH) == 0;

        if (any_depth && rest && !add_subdirectories(&found, locked))
            return false;
        if (!any_depth && !descend(&found, name, locked))
            return false;
    }
    /* Even a path that leads nowhere must be checked for a planted symlink. */
    if (found.count == 0)
        strings_add(paths, pattern);
    strings_extend(paths, &found);
    return true;
}
