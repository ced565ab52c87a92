#include "changes/diff.h"

#include "base/alloc.h"
#include "base/process.h"
#include "base/utf8.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#define LARGEST_TEXT (16 * MIB)
/* Not the caller's PATH, which may hold a directory that a command could write. */
#define DIFF_PATH "/usr/bin:/bin:/run/current-system/sw/bin:/run/current-system/profile/bin"

/* One side of a regular file's diff. */
struct side {
    int fd; /* -1 if it has no such file */
    char *label;
    struct buf text;
};

struct differ {
    const struct side *old, *new;
    int output;
};

static void side_free(struct side *side)
{
    fd_close(&side->fd);
    free(side->label);
    buf_free(&side->text);
}

static bool read_text(struct side *side)
{
    struct stat found;

    if (side->fd < 0)
        return true;
    if (fstat(side->fd, &found) < 0 || (uint64_t)found.st_size > LARGEST_TEXT)
        return false;

    ssize_t len =
        read(side->fd, buf_reserve(&side->text, (size_t)found.st_size), (size_t)found.st_size);

    buf_commit(&side->text, (size_t)MAX(len, 0));
    return len == found.st_size && strlen(side->text.data) == side->text.len;
}

static int exec_diff(void *context)
{
    const struct differ *differ = context;
    char old[FD_PATH_SIZE], new[FD_PATH_SIZE];

    if (dup2(differ->output, STDOUT_FILENO) < 0 || fcntl(differ->old->fd, F_SETFD, 0) < 0 ||
        fcntl(differ->new->fd, F_SETFD, 0) < 0)
        return EXIT_OWN_FAILURE;
    environ = (char *[]){"PATH=" DIFF_PATH, NULL};
    execlp("diff", "diff", "-au", "-L", differ->old->label, "-L", differ->new->label,
           fd_path(differ->old->fd, old), fd_path(differ->new->fd, new), NULL);
    return EXIT_OWN_FAILURE;
}

static bool add_hunks(const struct side *old, const struct side *new, struct buf *out,
                      struct error *err)
{
    int ends[2], status = 0;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot make a pipe");

    AUTO_FD int reader = ends[0];
    int pid = process_fork(exec_diff, &(struct differ){old, new, ends[1]});

    fd_close(&ends[1]);
    for (ssize_t len; (len = read(reader, buf_reserve(out, 64 * KIB), 64 * KIB)) > 0;)
        buf_commit(out, (size_t)len);
    if (pid < 0 || waitpid(pid, &status, 0) < 0 || !WIFEXITED(status) || WEXITSTATUS(status) > 1)
        return fail(err, "cannot run diff(1); install the diffutils package");
    return true;
}

/* A new or deleted file needs no search, and there may be thousands. */
static void add_whole(const struct side *old, const struct side *new, struct buf *out)
{
    const char *text = buf_text(old->fd < 0 ? &new->text : &old->text);
    AUTO_BUF struct buf body = {0};
    size_t lines = 0;

    for (size_t len; *text; text += len + (text[len] == '\n'), lines++) {
        len = strcspn(text, "\n");
        buf_printf(&body, "%c%.*s\n%s", old->fd < 0 ? '+' : '-', (int)len, text,
                   text[len] ? "" : "\\ No newline at end of file\n");
    }
    buf_printf(out, "--- %s\n+++ %s\n", old->label, new->label);
    if (old->fd < 0)
        buf_printf(out, "@@ -0,0 +1,%zu @@\n", lines);
    else
        buf_printf(out, "@@ -1,%zu +0,0 @@\n", lines);
    buf_add(out, body.data, body.len);
}

/* patch takes a name with a space only if a tab ends it. */
static char *label(const char *prefix, const char *name, int fd)
{
    return fd < 0 ? xstrdup("/dev/null")
                  : xasprintf("%s%s%s", *name == '/' ? "" : prefix, name,
                              strchr(name, ' ') ? "\t" : "");
}

static bool add_contents(const struct saved *saved, const struct saved_change *change,
                         const struct file_state *now, const char *name, struct buf *out,
                         struct error *err)
{
    bool had = now->type == FILE_REGULAR, has = change->after.type == FILE_REGULAR;
    AUTO_FD int parent = saved_open_parent(saved, change->path);
    AUTO(side_free)
    struct side old = {.fd = had ? content_open(parent, path_name(change->path)) : -1};
    AUTO(side_free)
    struct side new = {.fd = has ? content_open(saved->contents, change->after.sum) : -1};
    const char *how = had ? "deleted" : "added";

    if (has && !saved_copy(saved, change, -1, err))
        return false;
    old.label = label("a/", name, old.fd);
    new.label = label("b/", name, new.fd);
    if (had && has)
        how = "changed";
    if ((had && old.fd < 0) || !read_text(&old) || !read_text(&new))
        buf_printf(out, "binary file %s %s\n", name, how);
    else if (had && has)
        return add_hunks(&old, &new, out, err);
    else if (old.text.len + new.text.len == 0)
        buf_printf(out, "empty file %s %s\n", name, how);
    else
        add_whole(&old, &new, out);
    return true;
}

static const char *noun(enum file_type type)
{
    if (type == FILE_DIR)
        return "directory";
    if (type == FILE_LINK)
        return "link";
    return type == FILE_FIFO ? "FIFO" : "special file";
}

/* The lines for all but a regular file's bytes. */
static bool add_kinds(const struct saved *saved, const struct saved_change *change,
                      const struct file_state *now, const char *name, struct buf *out,
                      struct error *err)
{
    const struct file_state after = saved_outcome(change);
    AUTO_BUF struct buf target = {0};

    if (now->type != after.type && now->type != FILE_NONE && now->type != FILE_REGULAR)
        buf_printf(out, "%s %s deleted\n", noun(now->type), name);
    if (after.type == FILE_LINK) {
        if (!saved_read_link(saved, change, &target, err))
            return false;
        buf_printf(out, "link %s -> ", name);
        utf8_add_printable(out, target.data);
        buf_putc(out, '\n');
    } else if (now->type == after.type && now->mode != after.mode) {
        buf_printf(out, "mode of %s changed from %03o to %03o\n", name, now->mode, after.mode);
    } else if (now->type != after.type && after.type == FILE_REGULAR) {
        if (after.mode != (S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH))
            buf_printf(out, "mode of %s is %03o\n", name, after.mode);
    } else if (now->type != after.type && after.type != FILE_NONE) {
        buf_printf(out, "%s %s added, with mode %03o\n", noun(after.type), name, after.mode);
    }
    return true;
}

bool diff_change(const struct saved *saved, const struct saved_change *change, const char *cwd,
                 struct buf *out, struct error *err)
{
    bool is_near = cwd && cwd[1] && path_within(change->path, cwd) && change->path[strlen(cwd)];
    AUTO_BUF struct buf name = {0};
    struct standing standing;
    const struct file_state *now = &standing.state;

    if (!saved_examine(saved, change, &standing, err))
        return false;
    utf8_add_printable(&name, change->path + (is_near ? strlen(cwd) + 1 : 0));
    if (standing.why)
        buf_printf(out, "%s %s: %s\n",
                   standing.how == STANDS_IN_CONFLICT ? "conflict in" : "not shown,", name.data,
                   standing.why);
    if (standing.how == STANDS_OUT_OF_BOUNDS || standing.how == STANDS_DONE)
        return true;
    if (!add_kinds(saved, change, now, name.data, out, err))
        return false;
    if (now->type != FILE_REGULAR && change->after.type != FILE_REGULAR)
        return true;
    if (now->type == change->after.type && strcmp(now->sum, change->after.sum) == 0)
        return true;
    return add_contents(saved, change, now, name.data, out, err);
}
