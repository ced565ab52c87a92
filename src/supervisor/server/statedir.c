#include "supervisor/server/statedir.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/stall.h"
#include "supervisor/launch/tempdir.h"
#include "supervisor/limits/cgroup.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_SUFFIX ".sock"
#define LINK_SUFFIX ".tmp"
#define PATIENCE_MS 10000
#define NAME_SIZE 80

bool statedir_open(struct statedir *state, const struct caller *caller, bool create,
                   struct error *err)
{
    struct stat found;

    *state = (struct statedir){caller_state_dir(caller), -1};

    GUARD_STALL(state->path);

    if (create && mkdir(state->path, S_IRWXU) < 0 && errno != EEXIST)
        return fail_errno(err,
                          "cannot make the state directory %s, which SBXRUN_STATE_DIR can move",
                          state->path);
    state->dir = dir_open(AT_FDCWD, state->path);
    if (state->dir < 0 && errno == ENOENT && !create)
        return true;
    if (state->dir < 0 && errno != EACCES && errno != ENOTDIR && errno != ELOOP)
        return fail_errno(err, "cannot open the state directory %s", state->path);
    if (state->dir < 0 || fstat(state->dir, &found) < 0 || found.st_uid != getuid() ||
        (found.st_mode & ACCESSPERMS) != S_IRWXU)
        return fail(err,
                    "the state directory %s must be a directory of your own, with mode 0700; fix "
                    "it, or set SBXRUN_STATE_DIR to another",
                    state->path);
    return true;
}

/* Through the descriptor, so that the directory's path may be of any length. */
static struct sockaddr_un address_of(const struct statedir *state, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%.64s" SOCKET_SUFFIX,
             state->dir, name);
    return address;
}

static const char *file_name(char text[NAME_SIZE], const char *name, const char *suffix)
{
    snprintf(text, NAME_SIZE, "%.64s%s", name, suffix);
    return text;
}

static bool should_try_again(uint64_t deadline)
{
    return errno == EAGAIN && clock_now() < deadline && poll(NULL, 0, 2) == 0;
}

static int dial(const struct statedir *state, const char *name)
{
    const struct sockaddr_un address = address_of(state, name);
    uint64_t deadline = clock_after(clock_now(), PATIENCE_MS);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    while (fd >= 0 && connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
        if (!should_try_again(deadline))
            fd_close(&fd);
    return fd;
}

/* Held between finding a name stale or free and acting on that. */
static bool lock(const struct statedir *state, struct error *err)
{
    uint64_t deadline = clock_after(clock_now(), PATIENCE_MS);

    while (flock(state->dir, LOCK_EX | LOCK_NB) < 0)
        if (!should_try_again(deadline))
            return fail_errno(err, "cannot lock the state directory %s", state->path);
    return true;
}

/* Only a look at the directory tells: connect also gives ENOENT where there is no /proc. */
static bool is_absent(const struct statedir *state, const char *name)
{
    char file[NAME_SIZE];
    struct stat found;

    return fstatat(state->dir, file_name(file, name, SOCKET_SUFFIX), &found, AT_SYMLINK_NOFOLLOW) <
               0 &&
           errno == ENOENT;
}

static void remove_files(const struct statedir *state, const char *name)
{
    char file[NAME_SIZE];

    unlinkat(state->dir, file_name(file, name, LINK_SUFFIX), 0);
    unlinkat(state->dir, file_name(file, name, SOCKET_SUFFIX), 0);
}

static void clear_stale(const struct statedir *state, const char *name)
{
    char file[NAME_SIZE], base[PATH_MAX] = "";

    if (readlinkat(state->dir, file_name(file, name, LINK_SUFFIX), base, sizeof(base) - 1) > 0)
        tempdir_sweep_base(base);
    cgroups_sweep();
    remove_files(state, name);
}

/* With the lock held. */
static bool dial_or_clear(const struct statedir *state, const char *name, int *fd,
                          struct error *err)
{
    *fd = dial(state, name);
    if (*fd >= 0)
        return true;
    if (errno == ECONNREFUSED) {
        clear_stale(state, name);
        return true;
    }
    error_set_errno(err, "cannot reach the sandbox %s by way of /proc/self/fd", name);
    return is_absent(state, name);
}

bool statedir_connect(const struct statedir *state, const char *name, int *fd, struct error *err)
{
    *fd = state->dir >= 0 ? dial(state, name) : -1;
    if (*fd >= 0 || state->dir < 0 || is_absent(state, name))
        return true;
    if (!lock(state, err))
        return false;
    bool reached = dial_or_clear(state, name, fd, err);

    flock(state->dir, LOCK_UN);
    return reached;
}

/* The kernel answers from memory, and adds " (deleted)" once the file is gone. */
static bool locate(int file, char path[PATH_MAX])
{
    char link[FD_PATH_SIZE];
    ssize_t len = readlink(fd_path(file, link), path, PATH_MAX - 1);

    path[MAX(len, 0)] = '\0';
    return len > 0;
}

bool claim_stands(const struct claim *claim)
{
    char path[PATH_MAX];

    return locate(claim->file, path) && strcmp(path, claim->path) == 0;
}

static bool make_socket(const struct statedir *state, const char *name, struct claim *claim)
{
    const struct sockaddr_un address = address_of(state, name);
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
        return false;
    /*
     * systemd-tmpfiles spares a sticky file, however old. It also spares a locked directory, but
     * every release needs that lock for itself. Some file systems have no modes to set.
     */
    if (chmod(address.sun_path, S_ISVTX | S_IRUSR | S_IWUSR) < 0 && errno != EPERM &&
        errno != EOPNOTSUPP)
        return false;
    AUTO_FD int file = open(address.sun_path, O_PATH | O_NOFOLLOW | O_CLOEXEC);

    if (file < 0 || !locate(file, claim->path) || listen(fd, SOMAXCONN) < 0)
        return false;
    claim->listener = fd_take(&fd);
    claim->file = fd_take(&file);
    return true;
}

/* With the lock held. */
static bool take_name(const struct statedir *state, const char *name, const char *temp_base,
                      struct claim *claim, struct error *err)
{
    char link[NAME_SIZE];
    AUTO_FD int rival = -1;

    if (!dial_or_clear(state, name, &rival, err))
        return false;
    if (rival >= 0)
        return fail(
            err,
            "a sandbox named %s is running already; use it with --in %s, or end it with --stop %s",
            name, name, name);
    unlinkat(state->dir, file_name(link, name, LINK_SUFFIX), 0);
    if (symlinkat(temp_base, state->dir, link) < 0 || !make_socket(state, name, claim)) {
        error_set_errno(err, "cannot make a socket in %s", state->path);
        remove_files(state, name);
        return false;
    }
    return true;
}

bool statedir_claim(const struct statedir *state, const char *name, const char *temp_base,
                    struct claim *claim, struct error *err)
{
    if (!lock(state, err))
        return false;
    bool claimed = take_name(state, name, temp_base, claim, err);

    flock(state->dir, LOCK_UN);
    return claimed;
}

static bool is_own(const struct statedir *state, const char *name, const struct claim *claim)
{
    char file[NAME_SIZE];
    struct stat ours, found;

    return fstat(claim->file, &ours) == 0 &&
           fstatat(state->dir, file_name(file, name, SOCKET_SUFFIX), &found, AT_SYMLINK_NOFOLLOW) ==
               0 &&
           file_is_same(&ours, &found);
}

void statedir_release(const struct statedir *state, const char *name, const struct claim *claim)
{
    struct error unused;

    /* What stays is stale, and the next call clears it. */
    if (!lock(state, &unused))
        return;
    if (is_own(state, name, claim) || is_absent(state, name))
        remove_files(state, name);
    flock(state->dir, LOCK_UN);
}

bool statedir_names(const struct statedir *state, struct strings *names, struct error *err)
{
    struct dir_reader reader;

    if (state->dir < 0)
        return true;
    dir_start(&reader, state->dir);
    for (const char *name; (name = dir_next(&reader));)
        if (ends_with(name, SOCKET_SUFFIX))
            strings_adopt(names, xstrndup(name, strlen(name) - strlen(SOCKET_SUFFIX)));
    if (reader.failed)
        return fail_errno(err, "cannot list the state directory %s", state->path);
    strings_sort(names);
    return true;
}

void statedir_close(struct statedir *state)
{
    fd_close(&state->dir);
    free_pointer(&state->path);
}
