#include "init/spawn.h"

#include "base/process.h"
#include "base/signals.h"
#include "init/seccomp.h"

#include <fcntl.h>
#include <pty.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

struct job_child {
    const struct command *command;
    const struct spawn_options *options;
    int stdio[3], errors;
    int watcher; /* or -1 */
};

static bool child_connect(const int stdio[3], bool pty)
{
    if (setsid() < 0 || (pty && ioctl(stdio[0], TIOCSCTTY, 0) < 0))
        return false;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (dup2(stdio[fd], fd) != fd)
            return false;
    return true;
}

/* execvp says EACCES for any PATH entry that it may not search, even if the program is nowhere. */
static bool is_in_path(const char *program)
{
    const char *search = getenv("PATH");
    char path[PATH_MAX];

    for (size_t len; search && *search; search += len + (search[len] == ':')) {
        len = strcspn(search, ":");
        snprintf(path, sizeof(path), "%.*s%s%s", (int)len, search, len ? "/" : "", program);
        if (access(path, F_OK) == 0)
            return true;
    }
    return false;
}

static int child_exec(const struct command *command, struct error *err)
{
    const char *program = command->argv.items[0];

    environ = command->env.items;
    execvp(program, command->argv.items);
    int cause = errno;
    bool exists = strchr(program, '/') ? access(program, F_OK) == 0 : is_in_path(program);
    bool missing = cause == ENOENT || cause == ENOTDIR ||
                   (cause == EACCES && !strchr(program, '/') && !exists);

    if (missing && exists)
        error_set(err,
                  "%.1000s: its interpreter is not found in the sandbox; check its #! line, and "
                  "that it has no carriage return",
                  program);
    else if (missing && strchr(program, ' '))
        error_set(err,
                  "%.1000s: not found in the sandbox; for a shell command, give one operand, after "
                  "all options",
                  program);
    else if (missing)
        error_set(err, "%.1000s: not found in the sandbox; check the name, and PATH", program);
    else
        error_set(err, "%.1000s: cannot be run: %s", program, strerror(cause));
    return missing ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* From here on each watched call waits for the watcher, so that must have the listener first. */
static bool child_have_watched(const struct job_child *child)
{
    const struct setup *setup = child->options->setup;
    const struct filter_rule none = {0};
    AUTO_FD int root = open("/", O_PATH | O_CLOEXEC);
    AUTO_FD int listener =
        seccomp_install_watching(setup->job_filters ? seccomp_sandbox_rules : &none, setup->permit);
    const int fds[WATCHED_FDS] = {[WATCHED_FD_LISTENER] = listener, [WATCHED_FD_ROOT] = root};

    if (listener < 0 || !seccomp_install(seccomp_watched_rules, 0))
        return false;
    return fd_send(child->watcher, (struct span){"", 1}, fds, WATCHED_FDS) == 1;
}

static int child_run(void *context)
{
    const struct job_child *child = context;
    const struct setup *setup = child->options->setup;
    int status = EXIT_OWN_FAILURE;
    struct error err;

    /* The init has already reset every handler, but it blocks CHLD. */
    signals_unblock();
    umask(child->command->umask);
    if (!child_connect(child->stdio, child->command->pty))
        error_set_errno(&err, "cannot connect the command's input and output");
    else if (setup->named && !seccomp_install(seccomp_job_rules, 0))
        error_set_errno(&err, "cannot install the job's seccomp filter");
    else if ((child->watcher >= 0 || setup->job_filters) && !child_have_watched(child))
        error_set(&err,
                  "--explain: the kernel, or a sandbox around this one, refuses a seccomp listener "
                  "(%m); run without --explain");
    else
        status = child_exec(child->command, &err);
    fd_write_all(child->errors, err.text, strlen(err.text));
    return status;
}

/* When memory runs out the kernel should take a job, not the init. A child inherits the score. */
static int start_child(struct job_child *child)
{
    int oom_score = child->options->oom_score;
    char **ours = environ, score[16] = "";

    if (oom_score >= 0 && fd_read_text(oom_score, score, sizeof(score)))
        fd_write_all(oom_score, "1000", strlen("1000"));
    /* vfork waits for the exec, which another job or the watcher could hold up. */
    bool is_quick = child->options->alone && child->watcher < 0;
    int pid = is_quick ? process_vfork(child_run, child) : process_fork(child_run, child);
    int cause = errno;

    fd_write_all(oom_score, score, strlen(score));
    environ = ours;
    errno = cause;
    return pid;
}

static bool open_terminal(struct pty_size size, struct fd_list *ends)
{
    struct winsize window = {.ws_col = (unsigned short)size.columns,
                             .ws_row = (unsigned short)size.rows};
    int master = open("/dev/pts/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);

    fd_list_add(ends, master);
    if (master >= 0 && unlockpt(master) == 0 && ioctl(master, TIOCSWINSZ, &window) == 0)
        fd_list_add(ends, ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
    return ends->count == 2;
}

static bool choose_stdio(const struct command *command, struct fd_list *given,
                         struct fd_list *terminal, int stdio[3])
{
    if (command->pty) {
        if (!open_terminal(command->size, terminal))
            return false;
        stdio[0] = stdio[1] = stdio[2] = terminal->items[1];
        return true;
    }
    /* The sandbox's own /dev/null: through the host's, root could change that node's mode. */
    if (given->count == 2)
        fd_list_add(given, open("/dev/null", O_RDONLY | O_CLOEXEC));
    stdio[STDOUT_FILENO] = given->items[0];
    stdio[STDERR_FILENO] = given->items[1];
    stdio[STDIN_FILENO] = given->items[2];
    return given->count == 3;
}

bool spawn(const struct spawn_options *options, const struct command *command,
           struct fd_list *stdio, struct fd_list *terminal, struct spawned *spawned,
           struct error *err)
{
    AUTO_FD int watcher = command->watched && stdio->count > 0 ? stdio->items[--stdio->count] : -1;
    struct job_child child = {.command = command, .options = options, .watcher = watcher};
    int errors[2];

    if (chdir(command->workdir) < 0) {
        error_set_errno(err, "cannot enter the working directory %s in the sandbox",
                        command->workdir);
        return fail(err,
                    "%s; give another with --chdir or --scratch, or show a hidden one with --read",
                    err->text);
    }
    if (!choose_stdio(command, stdio, terminal, child.stdio) ||
        pipe2(errors, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno(err, "cannot open the command's %s", command->pty ? "terminal" : "input");
    AUTO_FD int reader = errors[0];
    AUTO_FD int writer = errors[1];

    child.errors = writer;
    spawned->pid = start_child(&child);
    if (spawned->pid < 0)
        return fail_errno(err, "cannot start a process (is the sandbox at its --procs limit, or "
                               "the caller at its ulimit -u?)");
    /* A filter's refusal outranks a listener, so the job could not be left to inherit this one. */
    if (options->setup->job_filters &&
        !seccomp_install(seccomp_sandbox_rules, options->setup->permit))
        _exit(EXIT_OWN_FAILURE);
    spawned->errors = fd_take(&reader);
    return true;
}
