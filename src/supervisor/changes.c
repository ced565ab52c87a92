#include "supervisor/changes.h"

#include "base/alloc.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/path.h"
#include "supervisor/launch/tempdir.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

struct walk {
    int upper, lower;
    const char *shown; /* the overlay's path inside */
    /* Directories still to read, as "/a/b". A first byte of OPAQUE or MERGED comes before that. */
    struct strings waiting;
    struct changes *changes;
};

enum { MERGED = 'm', OPAQUE = 'o' };

static void note(const struct walk *walk, enum change change, const char *dir, const char *name)
{
    struct changes *changes = walk->changes;

    if (changes->entries.count < CHANGES_LISTED)
        strings_adopt(&changes->entries,
                      xasprintf("%c%s%s/%s", change,
                                strcmp(walk->shown, "/") == 0 ? "" : walk->shown, dir, name));
    else
        changes->truncated = true;
}

static void compare(struct walk *walk, int upper, int lower, const char *dir, const char *name,
                    bool opaque)
{
    struct stat now, before;

    if (fstatat(upper, name, &now, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    bool existed = fstatat(lower, name, &before, AT_SYMLINK_NOFOLLOW) == 0;

    if (S_ISCHR(now.st_mode) && now.st_rdev == 0) {
        if (existed)
            note(walk, CHANGE_DELETED, dir, name);
    } else if (!existed) {
        note(walk, CHANGE_ADDED, dir, name);
    } else if (!S_ISDIR(now.st_mode) || now.st_mode != before.st_mode) {
        note(walk, CHANGE_MODIFIED, dir, name);
    }
    if (S_ISDIR(now.st_mode))
        strings_adopt(&walk->waiting, xasprintf("%c%s/%s", opaque ? OPAQUE : MERGED, dir, name));
}

/* A directory that was removed and made again hides all that the host has beneath it. */
static void note_hidden(const struct walk *walk, int upper, int lower, const char *dir)
{
    struct dir_reader reader;
    struct stat found;

    dir_start(&reader, lower);
    for (const char *name; (name = dir_next(&reader));)
        if (fstatat(upper, name, &found, AT_SYMLINK_NOFOLLOW) < 0)
            note(walk, CHANGE_DELETED, dir, name);
}

static void read_dir(struct walk *walk, const char *dir, bool opaque)
{
    /* The command chose these names, and in a named sandbox it may still be changing them. */
    AUTO_FD int upper = dir_open_beneath(walk->upper, dir, O_RDONLY | O_DIRECTORY);
    AUTO_FD int lower = dir_open_beneath(walk->lower, dir, O_RDONLY | O_DIRECTORY);
    struct dir_reader reader;
    char flag = 0;

    opaque = opaque || (fgetxattr(upper, "user.overlay.opaque", &flag, 1) == 1 && flag == 'y');
    dir_start(&reader, upper);
    for (const char *name;
         walk->changes->entries.count <= CHANGES_LISTED && (name = dir_next(&reader));)
        compare(walk, upper, lower, dir, name, opaque);
    if (opaque && upper >= 0)
        note_hidden(walk, upper, lower, dir);
    walk->changes->truncated = walk->changes->truncated || reader.failed;
}

static int by_path(const void *a, const void *b)
{
    return path_compare(*(char *const *)a + 1, *(char *const *)b + 1);
}

void changes_find(const char *temp, const struct strings *overlays, const struct strings *lowers,
                  struct changes *changes)
{
    for (size_t i = 0; i < MIN(overlays->count, lowers->count); i++) {
        AUTO_FREE char *upper_path = xasprintf("%s/" TEMP_UPPER, temp, i);
        AUTO_FD int upper = dir_open(AT_FDCWD, upper_path);
        AUTO_FD int lower = dir_open(AT_FDCWD, lowers->items[i]);
        struct walk walk = {
            .upper = upper, .lower = lower, .shown = overlays->items[i], .changes = changes};
        size_t next = 0;

        strings_add(&walk.waiting, (const char[]){MERGED, '\0'});
        for (; next < walk.waiting.count && changes->entries.count < CHANGES_LISTED; next++)
            read_dir(&walk, walk.waiting.items[next] + 1, walk.waiting.items[next][0] == OPAQUE);
        changes->truncated = changes->truncated || next < walk.waiting.count;
        strings_free(&walk.waiting);
    }
    if (changes->entries.count > 1)
        qsort(changes->entries.items, changes->entries.count, sizeof(char *), by_path);
}
