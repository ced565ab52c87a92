#include "changes/walk.h"

#include "base/alloc.h"
#include "base/dir.h"
#include "base/path.h"
#include "changes/content.h"
#include "proto/tempdir.h"

#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#define CHANGES_LISTED 10000
#define MOST_DEPTH 400

/* Where the walk stands. */
struct level {
    struct difference it;
    bool is_opaque; /* the upper directory hides all that the host has in this one */
    unsigned depth;
};

static bool compare(const struct walk *walk, struct level *level, bool *differs, struct error *err);

static bool cannot_look(const struct walk *walk, const struct difference *it, struct error *err)
{
    return fail_errno(err, "cannot compare %.1000s%.900s",
                      walk->overlays->lowers->items[it->overlay], it->path);
}

static bool has_other_content(const struct difference *it)
{
    if (S_ISLNK(it->now.st_mode)) {
        AUTO_BUF struct buf before = {0};
        AUTO_BUF struct buf now = {0};

        content_read_link(it->lower, it->name, &before);
        content_read_link(it->upper, it->name, &now);
        return strcmp(buf_text(&before), buf_text(&now)) != 0;
    }
    if (!S_ISREG(it->now.st_mode) || it->now.st_size != it->before.st_size)
        return S_ISREG(it->now.st_mode);

    AUTO_FD int before = content_open(it->lower, it->name);
    AUTO_FD int now = content_open_own(it->upper, it->name);

    return !content_is_same(before, now);
}

static bool list(int dir, struct strings *names)
{
    struct dir_reader reader;

    dir_start(&reader, dir);
    for (const char *name; dir >= 0 && (name = dir_next(&reader));)
        strings_add(names, name);
    return dir < 0 || !reader.failed;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than MOST_DEPTH. */
static bool compare_entries(const struct walk *walk, const struct level *level, int upper,
                            bool *any_differs, struct error *err)
{
    const struct difference *it = &level->it;
    AUTO_FD int lower = S_ISDIR(it->before.st_mode) ? dir_open(it->lower, it->name) : -1;
    AUTO_STRINGS struct strings names = {0};
    /* A change of its entries sets both dates, and a move or a new mode only the one. */
    uint64_t changed_ns = nanoseconds(it->before.st_ctim);
    uint64_t moved_ns =
        MAX(it->moved_ns, changed_ns > nanoseconds(it->before.st_mtim) ? changed_ns : 0);
    char flag = 0;
    bool is_opaque = level->is_opaque || upper < 0 ||
                     (fgetxattr(upper, "user.overlay.opaque", &flag, 1) == 1 && flag == 'y');

    if ((S_ISDIR(it->before.st_mode) && lower < 0) || !list(upper, &names) ||
        (is_opaque && !list(lower, &names)))
        return cannot_look(walk, it, err);
    strings_sort(&names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", it->path, names.items[i]);
        struct level next = {{it->overlay, path, names.items[i], upper, lower, {0}, {0}, moved_ns},
                             is_opaque,
                             level->depth + 1};
        bool differs = false;

        if (i > 0 && strcmp(names.items[i], names.items[i - 1]) == 0)
            continue;
        errno = ENAMETOOLONG;
        if (next.depth > MOST_DEPTH || !stat_if_there(upper, next.it.name, &next.it.now) ||
            !stat_if_there(lower, next.it.name, &next.it.before))
            return cannot_look(walk, &next.it, err);
        if (!compare(walk, &next, &differs, err))
            return false;
        *any_differs |= differs;
    }
    return true;
}

/* The command may have locked the directory. NOLINTNEXTLINE(misc-no-recursion) */
static bool descend(const struct walk *walk, const struct level *level, bool *any_differs,
                    struct error *err)
{
    const struct difference *it = &level->it;
    const mode_t needed = S_IRUSR | S_IXUSR;
    bool is_locked = (it->now.st_mode & needed) != needed;
    char link[FD_PATH_SIZE];

    if (!S_ISDIR(it->now.st_mode))
        return compare_entries(walk, level, -1, any_differs, err);

    AUTO_FD int dir =
        *it->path ? openat(it->upper, it->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                  : fcntl(it->upper, F_DUPFD_CLOEXEC, 0);

    if (dir < 0 || (is_locked && chmod(fd_path(dir, link), it->now.st_mode | needed) < 0))
        return cannot_look(walk, it, err);

    AUTO_FD int upper = dir_open(dir, ".");
    bool whole = upper < 0 ? cannot_look(walk, it, err)
                           : compare_entries(walk, level, upper, any_differs, err);

    if (is_locked)
        fchmod(upper, it->now.st_mode);
    return whole;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool compare(const struct walk *walk, struct level *level, bool *differs, struct error *err)
{
    struct difference *it = &level->it;
    bool entries_differ = false;

    /* A device in an upper directory marks a deleted file. A socket dies with its server. */
    if (state_of(&it->now).type == FILE_OTHER)
        it->now = (struct stat){0};

    const struct file_state before = state_of(&it->before), now = state_of(&it->now);

    *differs = !file_state_is_same(&before, &now) || has_other_content(it);
    if (*differs && !walk->visit(walk, it, err))
        return false;
    if (now.type != FILE_DIR && !(before.type == FILE_DIR && walk->is_thorough))
        return true;
    if (!descend(walk, level, &entries_differ, err))
        return false;
    if (walk->is_thorough && entries_differ && !*differs && (now.mode & S_IRWXU) != S_IRWXU)
        return walk->visit(walk, it, err);
    return true;
}

bool walk_overlays(const struct walk *walk, struct error *err)
{
    const struct overlays *overlays = walk->overlays;

    for (size_t i = 0; i < MIN(overlays->shown->count, overlays->lowers->count); i++) {
        AUTO_FREE char *upper_path = xasprintf("%s/" TEMP_UPPER, overlays->temp, i);
        AUTO_FD int upper = open(upper_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        AUTO_FD int lower = dir_open(AT_FDCWD, overlays->lowers->items[i]);
        struct level top = {.it = {i, "", ".", upper, lower, {0}, {0}, 0}};
        bool differs;

        if (fstat(upper, &top.it.now) < 0 || fstat(lower, &top.it.before) < 0)
            return cannot_look(walk, &top.it, err);
        /* sbxrun made the top writable. */
        if (top.it.now.st_mode == (top.it.before.st_mode | S_IRWXU))
            top.it.now.st_mode = top.it.before.st_mode;
        if (!compare(walk, &top, &differs, err))
            return false;
    }
    return true;
}

static bool add_to_list(const struct walk *walk, const struct difference *it, struct error *err)
{
    struct changes *changes = walk->context;
    const char *shown = walk->overlays->shown->items[it->overlay];
    enum change change = it->before.st_mode ? CHANGE_MODIFIED : CHANGE_ADDED;

    if (changes->entries.count == CHANGES_LISTED)
        return fail(err, "the list is full");
    strings_adopt(&changes->entries, xasprintf("%c%s%s", it->now.st_mode ? change : CHANGE_DELETED,
                                               strcmp(shown, "/") == 0 ? "" : shown, it->path));
    return true;
}

void changes_list(const struct overlays *overlays, struct changes *changes)
{
    struct error unused;

    changes->truncated =
        !walk_overlays(&(struct walk){add_to_list, changes, overlays, false}, &unused);
}
