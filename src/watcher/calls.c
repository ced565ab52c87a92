#include "watcher/calls.h"

#include "base/alloc.h"
#include "init/seccomp.h"
#include "watcher/files.h"
#include "watcher/network.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

/* A read within an aligned piece of this size stays within one page. */
#define PIECE 256
#define NO_REPLACE 1 /* a flag of renameat2 */

static uint64_t argument(const struct inquiry *inquiry, int place)
{
    return place == NO_ARGUMENT ? 0 : inquiry->call.data.args[place];
}

static bool read_text(const struct inquiry *inquiry, uint64_t address, char text[PATH_MAX])
{
    for (size_t at = 0, len; address && at < PATH_MAX; at += len) {
        len = MIN(PIECE - (size_t)((address + at) % PIECE), PATH_MAX - at);
        if (!inquiry_read(inquiry, address + at, text + at, len))
            return false;
        if (memchr(text + at, '\0', len))
            return true;
    }
    return false;
}

/* `dir` is a descriptor of the calling process's, or AT_FDCWD. */
static bool read_base(const struct inquiry *inquiry, int dir, char base[PATH_MAX])
{
    char link[64];

    if (dir == AT_FDCWD)
        snprintf(link, sizeof(link), "/proc/%u/cwd", inquiry->call.pid);
    else
        snprintf(link, sizeof(link), "/proc/%u/fd/%d", inquiry->call.pid, dir);

    ssize_t len = readlink(link, base, PATH_MAX - 1);

    base[MAX(len, 0)] = '\0';
    return *base == '/';
}

/* Returns whether the path exists inside. */
static bool examine_from(struct inquiry *inquiry, int dir, const char *name, struct attempt attempt)
{
    char base[PATH_MAX];

    if (!*name || (*name != '/' && !read_base(inquiry, dir, base)))
        return false;

    AUTO_FREE char *path = *name == '/' ? xstrdup(name) : path_join(base, name);

    attempt.path = path;
    return files_examine(inquiry, &attempt);
}

static bool examine_path(struct inquiry *inquiry, int dir_at, int path_at, struct attempt attempt)
{
    int dir = dir_at == NO_ARGUMENT ? AT_FDCWD : (int)argument(inquiry, dir_at);
    char name[PATH_MAX];

    return read_text(inquiry, argument(inquiry, path_at), name) &&
           examine_from(inquiry, dir, name, attempt);
}

static struct attempt attempt_to_open(uint64_t flags)
{
    struct attempt attempt = {.want = WANT_READ, .follows = !(flags & O_NOFOLLOW)};

    if (flags & O_PATH)
        attempt.want = WANT_LOOK;
    else if ((flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL))
        attempt = (struct attempt){.want = WANT_MAKE};
    else if ((flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC))
        attempt.want = (flags & O_CREAT) ? WANT_CREATE : WANT_WRITE;
    return attempt;
}

static void examine_address(struct inquiry *inquiry, const struct watched_call *watched)
{
    /* The storage is longer than any address, so a path in it always ends. */
    union {
        struct sockaddr_storage storage;
        union address network;
        struct sockaddr_un local;
    } to;
    size_t len = MIN((uint32_t)argument(inquiry, watched->path + 1), sizeof(to.local));
    bool connects = watched->want == WANT_CONNECT;

    memset(&to.storage, 0, sizeof(to.storage));
    if (!inquiry_read(inquiry, argument(inquiry, watched->path), &to, len))
        return;
    if (to.local.sun_family == AF_UNIX && to.local.sun_path[0])
        examine_from(inquiry, AT_FDCWD, to.local.sun_path,
                     (struct attempt){.want = watched->want, .follows = connects});
    else if (to.local.sun_family == AF_UNIX && connects)
        network_examine_abstract(inquiry, to.local.sun_path + 1);
    else if (connects)
        network_examine(inquiry, &to.network);
}

void calls_examine(struct inquiry *inquiry, const struct watched_call *watched)
{
    uint64_t flags = argument(inquiry, watched->flags);
    struct attempt attempt = {.want = watched->want};
    int to_new_name = watched->dir == NO_ARGUMENT ? 1 : 2;

    switch (watched->form) {
    case FORM_PLAIN:
        attempt.follows = !(flags & AT_SYMLINK_NOFOLLOW);
        break;
    case FORM_NOFOLLOW:
        break;
    case FORM_OPEN:
        attempt = attempt_to_open(flags);
        break;
    case FORM_OPEN_HOW:
        if (!inquiry_read(inquiry, flags, &flags, sizeof(flags)))
            return;
        attempt = attempt_to_open(flags);
        break;
    case FORM_ACCESS:
        attempt = (struct attempt){
            .want = (flags & W_OK) ? WANT_WRITE : WANT_LOOK, .follows = true, .only_asks = true};
        break;
    case FORM_RENAME:
        if (examine_path(inquiry, watched->dir, watched->path, attempt))
            examine_path(inquiry, watched->dir == NO_ARGUMENT ? NO_ARGUMENT : to_new_name,
                         watched->path + to_new_name,
                         (struct attempt){.want = (flags & NO_REPLACE) ? WANT_MAKE : WANT_REPLACE});
        return;
    case FORM_ADDRESS:
        examine_address(inquiry, watched);
        return;
    }
    examine_path(inquiry, watched->dir, watched->path, attempt);
}

int calls_refuse(struct inquiry *inquiry)
{
    static const char *const permits[] = {[PERMIT_MOUNTS] = "mounts",
                                          [PERMIT_PERF] = "perf",
                                          [PERMIT_USERNS] = "userns",
                                          [PERMIT_SOCKETS] = "sockets"};
    const struct filter_rule *rule =
        filter_match(seccomp_sandbox_rules, ABI_NATIVE, &inquiry->call.data);

    if (!rule)
        return EPERM;

    struct block *block = inquiry_add_block(inquiry, BLOCK_CALL, syscalls[rule->call].name,
                                            "refused by the seccomp filter");
    /* To mount takes a capability, which only a user namespace of the command's own gives. */
    bool is_futile =
        rule->lifted_by == PERMIT_MOUNTS && !(inquiry->task->policy->permit & PERMIT_USERNS);

    if (rule->lifted_by && !is_futile) {
        strings_add_all(&block->allow, "--permit", permits[rule->lifted_by]);
        block->caution = xstrdup("a permit lifts a guard");
    }
    return rule->error;
}
