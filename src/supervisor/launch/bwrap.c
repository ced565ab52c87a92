#include "supervisor/launch/bwrap.h"

#include "base/alloc.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/process.h"
#include "base/resolve.h"
#include "base/signals.h"
#include "proto/init.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define SYSTEM_PATH "/usr/bin:/usr/local/bin:/bin"
#define CURE "install the bubblewrap package"
/* Freeing a great deal of memory takes a while. A process stuck in the kernel takes for ever. */
#define END_WITHIN_MS 20000

struct bwrap_child {
    struct strings command;
    const struct cgroups *to_join; /* or NULL */
    int kept[2], complaints;
};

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

void bwrap_add_init(struct strings *command, const char *program, int socket)
{
    strings_add_all(command, "--", program, INIT_ROLE);
    strings_adopt(command, xasprintf("%d", socket));
}

/* With no environment: the command's travels over the socket, where ps and bwrap do not see it. */
static int child_exec_bwrap(void *context)
{
    const struct bwrap_child *child = context;
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    bool ok = dup2(child->complaints, STDERR_FILENO) >= 0;
    bool joined = !child->to_join || cgroups_join(child->to_join);
    char complaint[256];

    ok = ok && joined && null >= 0 && setsid() >= 0 && dup2(null, STDIN_FILENO) >= 0 &&
         dup2(null, STDOUT_FILENO) >= 0;
    for (size_t i = 0; ok && i < COUNT(child->kept); i++)
        ok = child->kept[i] < 0 || fcntl(child->kept[i], F_SETFD, 0) == 0;
    if (ok) {
        fd_close_others(child->kept, COUNT(child->kept));
        signals_reset();
        execve(child->command.items[0], child->command.items, (char *const[]){NULL});
    }
    snprintf(complaint, sizeof(complaint), "cannot %s: %m", joined ? "run it" : "join its cgroup");
    fd_write_all(STDERR_FILENO, complaint, strlen(complaint));
    return EXIT_OWN_FAILURE;
}

static int start_child(struct bwrap_child *child, const struct cgroups *cgroups)
{
    int pid = cgroups_fork_into(cgroups);

    if (pid == 0)
        _exit(child_exec_bwrap(child));
    child->to_join = cgroups;
    return pid > 0 ? pid : process_borrow(child_exec_bwrap, child);
}

bool bwrap_start(struct bwrap *bwrap, const struct strings *command,
                 const struct self_exe *self_exe, const struct cgroups *cgroups, int socket,
                 struct error *err)
{
    struct bwrap_child child = {.kept = {self_exe->fd, socket}};
    int ends[2] = {-1, -1}, pid = -1;

    /* If bwrap dies first, the init must become our child, and not a zombie for our caller. */
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0) {
        child.complaints = ends[1];
        strings_extend(&child.command, command);
        bwrap_add_init(&child.command, self_exe->path, socket);
        pid = start_child(&child, cgroups);
    }
    if (pid < 0)
        error_set_errno(err, "cannot start bwrap");
    *bwrap = (struct bwrap){MAX(pid, 0), ends[0]};
    fd_close(&ends[1]);
    strings_free(&child.command);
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
