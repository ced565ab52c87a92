#include "host/bwrap.h"

#include "sys/alloc.h"
#include "sys/fd.h"
#include "sys/path.h"
#include "sys/resolve.h"
#include "sys/signals.h"
#include "wire/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define SYSTEM_PATH "/usr/bin:/usr/local/bin:/bin"
#define CURE "install the bubblewrap package"
#define MEMFD_EXECUTABLE 0x10U
/* Freeing a great deal of memory takes a while. A process stuck in the kernel takes for ever. */
#define END_WITHIN_MS 20000

static bool is_program(const char *path)
{
    struct stat found;

    return stat(path, &found) == 0 && S_ISREG(found.st_mode) && access(path, X_OK) == 0;
}

static bool is_safe(const char *path, const struct strings *writable)
{
    struct resolved found;
    struct error unused;
    bool safe = resolve(path, &found) && resolved_is_trusted(&found, writable, &unused);

    for (size_t i = 0; safe && i < writable->count; i++)
        safe = !path_within(found.path, writable->items[i]);
    resolved_free(&found);
    return safe;
}

static char *search(const char *name, const char *dirs, const struct strings *writable)
{
    for (size_t len; dirs && *dirs; dirs += len + (dirs[len] == ':')) {
        len = strcspn(dirs, ":");
        char *path = xasprintf("%.*s/%s", (int)len, dirs, name);

        if (dirs[0] == '/' && is_program(path) && (writable->count == 0 || is_safe(path, writable)))
            return path;
        free(path);
    }
    return NULL;
}

bool bwrap_find(const struct strings *writable, struct strings *command, struct error *err)
{
    const char *asked = getenv("SBXRUN_BWRAP"), *name = asked && *asked ? asked : "bwrap";
    char *path;

    if (strchr(name, '/'))
        path = is_program(name) ? xstrdup(name) : NULL;
    else if (!(path = search(name, getenv("PATH"), writable)))
        path = search(name, SYSTEM_PATH, &(struct strings){0});
    if (!path && name == asked)
        return fail(err,
                    "SBXRUN_BWRAP=%s is not a program; unset it, or " CURE " and name its bwrap",
                    name);
    if (!path)
        return fail(err, "bwrap not found in PATH; " CURE);
    strings_adopt(command, path);
    return true;
}

void bwrap_add_init(struct strings *command, int binary, int socket)
{
    strings_add(command, "--");
    strings_adopt(command, xasprintf("/proc/self/fd/%d", binary));
    strings_add(command, GUEST_ROLE);
    strings_adopt(command, xasprintf("%d", socket));
}

/* A job can exec /proc/self/exe, and would then hold the installed file on its writable mount. */
static int sealed_copy(int original)
{
    int copy = memfd_create("sbxrun", MFD_CLOEXEC | MFD_ALLOW_SEALING | MEMFD_EXECUTABLE);
    ssize_t len = -1;

    if (copy < 0 && errno == EINVAL)
        copy = memfd_create("sbxrun", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    while (copy >= 0 && (len = sendfile(copy, original, NULL, 64 * MIB)) > 0)
        ;
    if (len < 0 ||
        fcntl(copy, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) < 0)
        fd_close(&copy);
    return copy;
}

static int open_binary(bool copy)
{
    int original = open("/proc/self/exe", (copy ? O_RDONLY : O_PATH) | O_CLOEXEC);
    int sealed = copy && original >= 0 ? sealed_copy(original) : -1;

    /* Only a policy against executable memfds, or a limit on file size, is a reason to go without.
     */
    if (sealed < 0 &&
        (!copy || errno == EACCES || errno == EPERM || errno == ENOSYS || errno == EFBIG))
        return original;
    fd_close(&original);
    return sealed;
}

/* With no environment: the command's travels over the socket, where ps and bwrap do not see it. */
static _Noreturn void child_exec(const struct strings *command, const int kept[2], int complaints,
                                 bool joined)
{
    int cause = errno, null = open("/dev/null", O_RDWR | O_CLOEXEC);

    if (dup2(complaints, STDERR_FILENO) < 0)
        _exit(EXIT_OWN_FAILURE);
    if (joined && null >= 0 && setsid() >= 0 && dup2(null, STDIN_FILENO) >= 0 &&
        dup2(null, STDOUT_FILENO) >= 0 && fcntl(kept[0], F_SETFD, 0) == 0 &&
        fcntl(kept[1], F_SETFD, 0) == 0) {
        fd_close_others(kept, 2);
        signals_reset();
        execve(command->items[0], command->items, (char *const[]){NULL});
    }
    dprintf(STDERR_FILENO, "cannot %s: %s", joined ? "run it" : "join its cgroup",
            strerror(joined ? errno : cause));
    _exit(EXIT_OWN_FAILURE);
}

bool bwrap_start(struct bwrap *bwrap, const struct strings *command, const struct cgroups *cgroups,
                 int socket, bool copy, struct error *err)
{
    int kept[2] = {open_binary(copy), socket}, ends[2] = {-1, -1}, pid = -1;
    struct strings whole = {0};
    bool joined;

    /* If bwrap dies first, the init must become our child, and not a zombie for our caller. */
    if (kept[0] >= 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 &&
        pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0) {
        strings_extend(&whole, command);
        bwrap_add_init(&whole, kept[0], socket);
        pid = cgroups_fork(cgroups, &joined);
    }
    if (pid == 0)
        child_exec(&whole, kept, ends[1], joined);
    if (pid < 0)
        error_set_errno(err, "cannot start bwrap");
    *bwrap = (struct bwrap){MAX(pid, 0), ends[0]};
    fd_close(&ends[1]);
    fd_close(&kept[0]);
    strings_free(&whole);
    return pid > 0;
}

/* The kernel lets nobody reap a pid namespace's init until all else in it is gone. */
bool bwrap_end(struct bwrap *bwrap)
{
    uint64_t deadline = clock_after(clock_now(), END_WITHIN_MS);
    int pid = bwrap->pid;

    if (pid == 0)
        return true;
    bwrap->pid = 0;
    kill(pid, SIGKILL);
    kill(-pid, SIGKILL);
    return process_reap_all(pid, deadline) && process_reap_all(-pid, deadline);
}

void bwrap_complaints(const struct bwrap *bwrap, char *text, size_t size)
{
    ssize_t got = read(bwrap->complaints, text, size - 1);
    size_t len = (size_t)MAX(got, 0);

    while (len > 0 && (text[len - 1] == '\n' || text[len - 1] == '.'))
        len--;
    text[len] = '\0';
    for (char *end; (end = strchr(text, '\n'));)
        *end = ' ';
}
