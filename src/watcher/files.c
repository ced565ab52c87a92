#include "watcher/files.h"

#include "base/alloc.h"
#include "base/resolve.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* clang-format off */
static const struct {
    enum block_action action;
    int access;    /* what the file must allow */
    bool is_entry; /* it is the directory that changes */
} wants[WANTS] = {
    [WANT_LOOK]    = {BLOCK_READ,    F_OK, false},
    [WANT_READ]    = {BLOCK_READ,    R_OK, false},
    [WANT_WRITE]   = {BLOCK_WRITE,   W_OK, false},
    [WANT_CREATE]  = {BLOCK_WRITE,   W_OK, false},
    [WANT_CHANGE]  = {BLOCK_WRITE,   W_OK, false},
    [WANT_MAKE]    = {BLOCK_WRITE,   W_OK, true},
    [WANT_REMOVE]  = {BLOCK_WRITE,   W_OK, true},
    [WANT_REPLACE] = {BLOCK_WRITE,   W_OK, true},
    [WANT_CONNECT] = {BLOCK_CONNECT, W_OK, false},
};
/* clang-format on */

struct examined {
    struct inquiry *inquiry;
    const struct attempt *attempt;
    struct resolved inside;
    const struct mount *mount; /* that it lies in */
};

static bool find(int root, const char *path, bool follows, struct resolved *found)
{
    return follows ? resolve_in(root, path, found) : resolve_entry_in(root, path, found);
}

static size_t parent_len(const char *path)
{
    return MAX((size_t)(strrchr(path, '/') - path), 1);
}

static bool is_entry(enum want want, const struct resolved *found)
{
    return wants[want].is_entry || (want == WANT_CREATE && !found->exists);
}

static bool is_mount_point(const struct examined *it)
{
    return strcmp(it->mount->path, it->inside.path) == 0;
}

/* Sockets that were made inside can be used. One that is older than the sandbox was not. */
static bool may_connect(const struct examined *it)
{
    const struct watcher_task *task = it->inquiry->task;
    const struct mount_traits *traits = &mount_kinds[it->mount->kind];
    const struct timespec *made = &it->inside.stat.st_ctim;
    uint64_t made_at = (uint64_t)made->tv_sec * 1000 + (uint64_t)made->tv_nsec / 1000000;

    if (!traits->shows_host)
        return traits->is_private;
    return !task->guards_sockets || strings_has(&task->view->sockets, it->inside.path) ||
           (traits->writable && made_at >= task->started_at);
}

/* Whether the call will fare inside as well as the file system lets it. */
static bool is_let_through(const struct examined *it)
{
    const struct mount_traits *traits = &mount_kinds[it->mount->kind];
    enum want want = it->attempt->want;

    if (it->mount->kind == MOUNT_PROC || starts_with(it->inside.path, "/dev/pts/"))
        return true;
    if (!it->inside.exists && !is_entry(want, &it->inside))
        return traits->shows_host;
    if (want == WANT_LOOK)
        return true;
    if (want == WANT_READ)
        return it->mount->kind != MOUNT_HIDE || !is_mount_point(it);
    if (want == WANT_CONNECT)
        return may_connect(it);
    if (!is_entry(want, &it->inside))
        return traits->writable;
    if (it->inside.exists)
        return want == WANT_MAKE || (traits->writable && !is_mount_point(it));
    /* To remove what is not there leaves the host's file in place. */
    return traits->writable &&
           (traits->shows_host ||
            (want != WANT_REMOVE && it->inside.existing == parent_len(it->inside.path)));
}

/* A datagram socket cannot connect to a stream's, so the server learns nothing of this. */
static bool is_served(const char *path)
{
    AUTO_FD int file = open(path, O_PATH | O_CLOEXEC);
    AUTO_FD int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    fd_path(file, address.sun_path);
    return connect(probe, (const struct sockaddr *)&address, sizeof(address)) == 0 ||
           errno == EPROTOTYPE;
}

/* Whether the call would make sense on the host, if modes and owners allowed it. */
static bool fits_host(const struct attempt *attempt, const struct resolved *host)
{
    enum want want = attempt->want;

    if (!host->exists)
        return is_entry(want, host) && want != WANT_REMOVE &&
               host->existing == parent_len(host->path);
    if (want == WANT_CONNECT)
        return S_ISSOCK(host->stat.st_mode) && is_served(host->path);
    if (want == WANT_WRITE || want == WANT_CREATE)
        return attempt->only_asks || !S_ISDIR(host->stat.st_mode);
    return want != WANT_MAKE;
}

static char *reason_for(const struct examined *it, const char *real)
{
    const struct mount *hiding = advice_find_hiding(it->inquiry->task->view, real);
    const struct mount *mount = it->mount;
    const struct mount_traits *traits = &mount_kinds[mount->kind];

    if (it->attempt->want == WANT_CONNECT)
        return xstrdup("a socket of the host's");
    if (hiding && !traits->shows_host)
        return xstrdup(hiding->rank == RANK_ASKED ? "hidden by --hide" : "hidden as a secret");
    if (it->inside.exists && traits->writable)
        return xstrdup("a mount point, which cannot be replaced");
    if (mount->kind == MOUNT_SKELETON)
        return xstrdup("outside the view");
    if (mount->kind == MOUNT_HOME)
        return xstrdup("the sandbox has a home of its own");
    if (traits->is_private)
        return xasprintf("the sandbox has a %s of its own", mount->path);
    if (mount->rank == RANK_ASKED)
        return xasprintf("read-only by an option for %s, over which --write does not win",
                         mount->path);
    return xstrdup("read-only");
}

static struct block *add_block(const struct examined *it, const char *reason)
{
    const struct attempt *attempt = it->attempt;
    struct block *block =
        inquiry_add_block(it->inquiry, wants[attempt->want].action, it->inside.path, reason);

    if (attempt->only_asks || attempt->want == WANT_LOOK)
        block->weight = BLOCK_PROBE;
    return block;
}

/* After an EACCES. Anybody else would get that on the host too. */
static void note_denial(const struct examined *it)
{
    if (errno == EACCES && getuid() == 0)
        add_block(it, "root has no capabilities inside; change the owner or mode");
}

static void advise(const struct examined *it, const struct need *need, struct block *block)
{
    const struct watcher_task *task = it->inquiry->task;
    struct advisor *advisor = &it->inquiry->advisor;
    const struct mount *mount = it->mount;

    if (!advisor->view)
        advisor_init(advisor, task->view, task->policy, task->caller,
                     &(struct host){.resolve = resolve});
    advice_for_path(advisor, need, block);
    /* What is protected stays a mount point, whatever becomes of its directory. */
    if (need->entry && is_mount_point(it) && mount_kinds[mount->kind].protects &&
        mount->rank != RANK_IMPLIED && block_opens(block, "--write"))
        strings_free(&block->allow);
}

static void compare_with_host(const struct examined *it, const char *path)
{
    enum want want = it->attempt->want;
    AUTO_RESOLVED struct resolved host = {0};
    struct error unused;

    if (!find(AT_FDCWD, path, it->attempt->follows, &host) || !fits_host(it->attempt, &host))
        return;

    bool needs_dir = is_entry(want, &host) || (host.exists && S_ISLNK(host.stat.st_mode));
    AUTO_FREE char *real = needs_dir ? path_parent(host.path) : xstrdup(host.path);
    AUTO_FREE char *spelled = needs_dir ? path_parent(path) : xstrdup(path);
    AUTO_FREE char *git = path_join(real, ".git");
    AUTO_FREE char *reason = reason_for(it, host.path);

    if (access(real, wants[want].access | (needs_dir ? X_OK : 0)) < 0) {
        note_denial(it);
        return;
    }

    /* Only --write gives a device. */
    bool is_device = path_within(real, "/dev") && !path_within(real, "/dev/shm");
    bool reads = wants[want].action == BLOCK_READ && !is_device;
    struct need need = {.kind = reads ? MOUNT_READ : MOUNT_WRITE,
                        .spelled = spelled,
                        .real = real,
                        .mode = needs_dir ? S_IFDIR : host.stat.st_mode,
                        .entry = is_entry(want, &host) ? path_name(host.path) : NULL,
                        .entry_exists = host.exists,
                        .has_git = access(git, F_OK) == 0};

    /* A symlink is shown along with what it leads to. */
    if (reads && needs_dir)
        need.spelled = path;
    if (!resolved_is_trusted(&host, &it->inquiry->task->view->writable, &unused))
        need.spelled = real;
    advise(it, &need, add_block(it, reason));
}

/* Of the paths among the process's arguments that lie beneath `top`, the first; else NULL. */
static char *argument_beneath(const struct inquiry *inquiry, const char *top)
{
    AUTO_FREE char *file = xasprintf("/proc/%u/cmdline", inquiry->call.pid);
    AUTO_BUF struct buf words = {0};

    file_read_all(AT_FDCWD, file, &words);
    for (size_t at = 0; at < words.len; at += strlen(words.data + at) + 1) {
        const char *word = words.data + at;

        /* GNU mkdir cuts its argument in two where it has got to. */
        if (strcmp(word, top) == 0 && at + strlen(word) + 1 < words.len)
            return path_join(top, word + strlen(word) + 1);
        if (path_within(word, top))
            return xstrdup(word);
    }
    return NULL;
}

/*
 * mkdir -p makes each directory in turn, and so stops at the first that is outside the view, though
 * the host has it. What it needs is to write in the last that the host has on its way.
 */
static void follow_mkdir(const struct examined *it)
{
    struct inquiry *inquiry = it->inquiry;
    AUTO_FREE char *goal = argument_beneath(inquiry, it->inside.path);
    AUTO_RESOLVED struct resolved host = {0};

    if (!goal && inquiry->sought && path_within(inquiry->sought, it->inside.path))
        goal = xstrdup(inquiry->sought);
    if (!resolve(goal ? goal : it->inside.path, &host))
        return;
    free(inquiry->passed);
    inquiry->passed = xstrdup(it->inside.path);

    struct examined last = {inquiry, &(struct attempt){.want = WANT_CHANGE, .follows = true},
                            .mount = it->mount};

    snprintf(last.inside.path, sizeof(last.inside.path), "%.*s", (int)host.existing, host.path);
    compare_with_host(&last, last.inside.path);
}

static bool is_hosts_dir(const char *path)
{
    struct stat found;

    return stat(path, &found) == 0 && S_ISDIR(found.st_mode);
}

static void examine_refusal(const struct examined *it)
{
    struct inquiry *inquiry = it->inquiry;
    const struct mount *mount = it->mount;
    const struct mount_traits *traits = &mount_kinds[mount->kind];
    AUTO_FREE char *on_host =
        path_move(it->inside.path, mount->path, traits->is_private ? mount->path : mount->source);

    if (mount->kind == MOUNT_SKELETON && is_hosts_dir(on_host)) {
        if (it->attempt->want == WANT_MAKE) {
            follow_mkdir(it);
            return;
        }
        /* After a failed mkdir, programs look whether the directory is there all the same. */
        if (path_is_same(inquiry->passed, on_host))
            return;
        if (!inquiry->sought || !path_within(inquiry->sought, on_host)) {
            free(inquiry->sought);
            inquiry->sought = xstrdup(on_host);
        }
    }
    compare_with_host(it, on_host);
    inquiry->has_missed_private |=
        traits->is_private && traits->writable && inquiry->found_count > 0;
}

/* What modes refuse root inside, where it has no capabilities, they would not on the host. */
static void examine_roots_rights(const struct examined *it)
{
    enum want want = it->attempt->want;
    bool changes_dir = is_entry(want, &it->inside);
    AUTO_FREE char *path = changes_dir ? path_parent(it->inside.path) : xstrdup(it->inside.path);

    if (it->inside.exists ? want == WANT_MAKE : !changes_dir || want == WANT_REMOVE)
        return;
    if ((changes_dir || it->inside.stat.st_uid != 0) &&
        faccessat(it->inquiry->root, path + 1, wants[want].access, 0) < 0)
        note_denial(it);
}

bool files_examine(struct inquiry *inquiry, const struct attempt *attempt)
{
    struct examined it = {.inquiry = inquiry, .attempt = attempt};
    bool is_found = find(inquiry->root, attempt->path, attempt->follows, &it.inside);
    int cause = errno;

    resolved_free(&it.inside);
    errno = cause;
    /* A ".." after a missing name ends the walk, and that name is then what is missed. */
    if (!is_found && (cause != ENOENT || it.inside.exists)) {
        note_denial(&it);
        return false;
    }
    it.mount = mounts_find(&inquiry->task->view->mounts, it.inside.path);

    const struct mount_traits *traits = &mount_kinds[it.mount->kind];

    if (!is_let_through(&it))
        examine_refusal(&it);
    else if (traits->shows_host && getuid() == 0 && !attempt->only_asks)
        examine_roots_rights(&it);
    else if (traits->is_private && inquiry->has_missed_private && !it.inside.exists &&
             is_entry(attempt->want, &it.inside))
        inquiry_add(inquiry, WATCHER_MADE)->text = xstrdup(it.inside.path);
    return it.inside.exists;
}
