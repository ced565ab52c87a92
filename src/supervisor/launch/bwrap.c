#include "supervisor/launch/bwrap.h"

#include "base/alloc.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/process.h"
#include "base/resolve.h"
#include "base/signals.h"
#include "base/stall.h"
#include "proto/init.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define CURE "install the bubblewrap package"
/* Freeing a great deal of memory takes a while. A process stuck in the kernel takes for ever. */
#define END_WITHIN_MS 20000
/* bwrap refuses more than 9000, and a few are still to come. */
#define MOST_ARGUMENTS 8990

struct bwrap_child {
    char *const *command;
    const struct cgroups *to_join; /* or NULL */
    int kept[2], complaints;
};

static bool is_program(const char *path)
{
    GUARD_STALL(path);
    struct stat found;

    return stat(path, &found) == 0 && S_ISREG(found.st_mode) && access(path, X_OK) == 0;
}

static bool may_be_planted(const char *path, const struct strings *writable)
{
    AUTO_RESOLVED struct resolved found = {0};
    struct error unused;

    return writable->count > 0 &&
           (!resolve(path, &found) || !resolved_is_trusted(&found, writable, &unused) ||
            path_within_any(found.path, writable));
}

bool bwrap_find(const struct caller *caller, const struct strings *writable,
                struct strings *command, struct error *err)
{
    const char *asked = caller_getenv(caller, "SBXRUN_BWRAP"), *name = asked ? asked : "bwrap";
    AUTO_STRINGS struct strings dirs = {0};

    if (strchr(name, '/') && is_program(name)) {
        strings_add(command, name);
        return true;
    }
    /* The system's directories come last, and are trusted even if they are writable. */
    caller_search_path(caller, "PATH", &dirs);
    size_t from_path = dirs.count;

    strings_add_all(&dirs, "/usr/bin", "/usr/local/bin", "/bin");
    for (size_t i = 0; i < dirs.count && !strchr(name, '/'); i++) {
        AUTO_FREE char *path = path_join(dirs.items[i], name);

        if (is_program(path) && (i >= from_path || !may_be_planted(path, writable))) {
            strings_add(command, path);
            return true;
        }
    }
    if (asked)
        return fail(err,
                    "SBXRUN_BWRAP=%s is not a program; unset it, or " CURE " and name its bwrap",
                    name);
    return fail(err, "bwrap not found in PATH; " CURE);
}

void bwrap_add_init(struct strings *command, const char *program, int socket)
{
    strings_add_all(command, "--", program, INIT_ROLE);
    strings_adopt(command, xasprintf("%d", socket));
}

static int child_fail(const char *what)
{
    char complaint[256];

    snprintf(complaint, sizeof(complaint), "cannot %s: %m", what);
    fd_write_all(STDERR_FILENO, complaint, strlen(complaint));
    return EXIT_OWN_FAILURE;
}

static int child_exec_bwrap(void *context)
{
    const struct bwrap_child *child = context;
    AUTO_FD int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    if (dup2(child->complaints, STDERR_FILENO) < 0)
        return EXIT_OWN_FAILURE;
    if (child->to_join && !cgroups_join(child->to_join))
        return child_fail("join its cgroup");
    if (null < 0 || setsid() < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0)
        return child_fail("run it");
    for (size_t i = 0; i < COUNT(child->kept); i++)
        if (child->kept[i] >= 0 && fcntl(child->kept[i], F_SETFD, 0) < 0)
            return child_fail("run it");
    fd_close_others(child->kept, COUNT(child->kept));
    signals_reset();
    /* bwrap gets no variables. Those for the command go over the socket, out of sight of ps. */
    execve(child->command[0], child->command, (char *const[]){NULL});
    return child_fail("run it");
}

static int start_child(struct bwrap_child *child, const struct cgroups *cgroups)
{
    int pid = cgroups_fork_into(cgroups);

    if (pid == 0)
        _exit(child_exec_bwrap(child));
    child->to_join = cgroups;
    return pid > 0 ? pid : process_vfork(child_exec_bwrap, child);
}

bool bwrap_start(struct bwrap *bwrap, const struct strings *command,
                 const struct self_exe *self_exe, const struct cgroups *cgroups, int socket,
                 struct error *err)
{
    AUTO_STRINGS struct strings words = {0};
    int ends[2];

    if (command->count > MOST_ARGUMENTS)
        return fail(err,
                    "on this machine bwrap must make the mounts, and it takes under 3000; name "
                    "directories in place of their files, or see sbxrun --doctor");
    /* If bwrap dies first, the init must become our child, and not a zombie for our caller. */
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno(err, "cannot start bwrap");
    AUTO_FD int far = ends[1];

    bwrap->complaints = ends[0];
    strings_extend(&words, command);
    bwrap_add_init(&words, self_exe->path, socket);
    int pid = start_child(&(struct bwrap_child){.command = words.items,
                                                .kept = {self_exe->fd, socket},
                                                .complaints = far},
                          cgroups);

    if (pid < 0)
        return process_fail(err, "bwrap");
    bwrap->pid = pid;
    return true;
}

int bwrap_killed_by(const struct bwrap *bwrap)
{
    siginfo_t info = {0};

    if (waitid(P_PID, (id_t)bwrap->pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || !info.si_pid)
        return 0;
    return info.si_code == CLD_EXITED ? 0 : info.si_status;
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
