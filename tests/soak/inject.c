/*
 * usage: inject PROCESS CALL SBXRUN ARGUMENT...
 *
 * Runs sbxrun, and makes one of its system calls fail with ENOMEM. Its own processes are numbered
 * from 0 as they appear, and so are the calls that each makes until the command starts. The last
 * line on stderr gives the number of the call that failed, or -1, and how many each process made.
 */
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST 64
#define CANNOT_INJECT 77

#ifdef __x86_64__

struct tracee {
    int pid;
    int place;   /* among sbxrun's own processes, or -1 */
    bool loaded; /* the dynamic linker is done */
    bool known, waiting;
};

struct tracer {
    struct tracee tracees[MOST];
    long counts[MOST], target, call, failed;
    int places;
    bool command_started;
};

static struct tracee *find(struct tracer *tracer, int pid)
{
    struct tracee *tracee = tracer->tracees;

    while (tracee < tracer->tracees + MOST - 1 && tracee->pid && tracee->pid != pid)
        tracee++;
    tracee->pid = pid;
    return tracee;
}

static bool can_fail(unsigned long long number)
{
    static const unsigned never[] = {
        SYS_getpid,       SYS_getuid,         SYS_geteuid,       SYS_getgid,     SYS_getegid,
        SYS_umask,        SYS_close,          SYS_close_range,   SYS_brk,        SYS_munmap,
        SYS_uname,        SYS_kill,           SYS_wait4,         SYS_exit_group, SYS_rt_sigreturn,
        SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_clock_gettime, SYS_futex,      SYS_getrandom};

    for (size_t i = 0; i < sizeof(never) / sizeof(never[0]); i++)
        if (never[i] == number)
            return false;
    return true;
}

static void at_call(struct tracer *tracer, struct tracee *tracee)
{
    struct __ptrace_syscall_info info = {0};
    struct user_regs_struct registers;

    ptrace(PTRACE_GET_SYSCALL_INFO, tracee->pid, sizeof(info), &info);
    if (info.op != PTRACE_SYSCALL_INFO_ENTRY)
        return;
    tracee->loaded = tracee->loaded || info.entry.nr == SYS_fcntl || info.entry.nr == SYS_prctl;
    if (!tracee->loaded || tracer->command_started || !can_fail(info.entry.nr) ||
        tracer->counts[tracee->place]++ != tracer->call || tracee->place != tracer->target)
        return;
    ptrace(PTRACE_GETREGS, tracee->pid, NULL, &registers);
    tracer->failed = (long)info.entry.nr;
    registers.orig_rax = -1ULL;
    registers.rax = (unsigned long long)-ENOMEM;
    ptrace(PTRACE_SETREGS, tracee->pid, NULL, &registers);
}

static void at_exec(struct tracer *tracer, struct tracee *tracee)
{
    char link[64], program[4096] = "";

    snprintf(link, sizeof(link), "/proc/%d/exe", tracee->pid);
    const char *name =
        readlink(link, program, sizeof(program) - 1) > 0 ? strrchr(program, '/') : "";

    tracee->loaded = false;
    tracee->place = strstr(name, "sbxrun") ? tracer->places++ : -1;
    if (tracee->place < 0 && !strstr(name, "bwrap")) {
        tracer->command_started = true;
        ptrace(PTRACE_DETACH, tracee->pid, NULL, NULL);
    }
}

static void resume(const struct tracer *tracer, const struct tracee *tracee, long signal)
{
    ptrace(tracee->place >= 0 && !tracer->command_started ? PTRACE_SYSCALL : PTRACE_CONT,
           tracee->pid, NULL, signal);
}

static void at_fork(struct tracer *tracer, const struct tracee *parent)
{
    unsigned long pid = 0;

    ptrace(PTRACE_GETEVENTMSG, parent->pid, NULL, &pid);
    struct tracee *child = find(tracer, (int)pid);

    child->place = parent->place < 0 || tracer->command_started ? -1 : tracer->places++;
    child->loaded = child->known = true;
    if (child->waiting)
        resume(tracer, child, 0);
}

static void at_stop(struct tracer *tracer, struct tracee *tracee, int status)
{
    int event = status >> 16;
    bool is_call = WSTOPSIG(status) == (SIGTRAP | 0x80);

    /* A child can stop before its parent has said whose it is. */
    tracee->waiting = !tracee->known;
    if (tracee->waiting)
        return;
    if (is_call)
        at_call(tracer, tracee);
    else if (event == PTRACE_EVENT_EXEC)
        at_exec(tracer, tracee);
    else if (event >= PTRACE_EVENT_FORK && event <= PTRACE_EVENT_CLONE)
        at_fork(tracer, tracee);
    resume(tracer, tracee, is_call || event ? 0 : WSTOPSIG(status));
}

int main(int argc, char *argv[])
{
    static struct tracer tracer = {.failed = -1};
    int status, ending = 0, first = argc > 3 ? fork() : -1;

    if (first == 0) {
        raise(SIGSTOP);
        execv(argv[3], argv + 3);
        _exit(CANNOT_INJECT);
    }
    if (first < 0 || waitpid(first, &status, WUNTRACED) < 0)
        return CANNOT_INJECT;
    bool traced = ptrace(PTRACE_SEIZE, first, NULL,
                         PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK |
                             PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL) == 0;

    kill(first, traced ? SIGCONT : SIGKILL);
    tracer.tracees[0] = (struct tracee){.pid = first, .place = -1, .known = true};
    tracer.target = strtol(argv[1], NULL, 10);
    tracer.call = strtol(argv[2], NULL, 10);
    for (int pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
        if (WIFSTOPPED(status))
            at_stop(&tracer, find(&tracer, pid), status);
        else if (pid == first)
            ending = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    fprintf(stderr, "\n%ld", tracer.failed);
    for (int i = 0; i < tracer.places; i++)
        fprintf(stderr, " %ld", tracer.counts[i]);
    return traced ? ending : CANNOT_INJECT;
}

#else

int main(void)
{
    return CANNOT_INJECT;
}

#endif
