/*
 * usage: inject ERRNO THREAD CALL SBXRUN ARGUMENT...
 *
 * Runs sbxrun, and makes one of its system calls fail. A thread or process is named by descent, so
 * that no race changes its name: "0.2.1" is the first child of the second child of "0". The calls
 * of each are numbered from 0. The last line on stderr gives the system call that failed, or -1,
 * and then THREAD=CALLS for each of sbxrun's own.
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

#define MOST 1024
#define CANNOT_INJECT 77

#ifdef __x86_64__

struct tracee {
    int pid, children;
    char name[64]; /* empty until its parent has told of it */
    long calls;
    bool ours;   /* it runs sbxrun, and not bwrap */
    bool loaded; /* the dynamic linker is done */
    bool waiting, failing;
};

struct tracer {
    struct tracee tracees[MOST];
    const char *target;
    long error, call, failed;
};

static struct tracee *find(struct tracer *tracer, int pid)
{
    struct tracee *tracee = tracer->tracees;

    while (tracee < tracer->tracees + MOST - 1 && tracee->pid && tracee->pid != pid)
        tracee++;
    tracee->pid = pid;
    return tracee;
}

static bool can_fail(unsigned long long number, long error)
{
    static const unsigned never[] = {
        SYS_getpid,       SYS_getuid,         SYS_geteuid,       SYS_getgid,     SYS_getegid,
        SYS_umask,        SYS_close,          SYS_close_range,   SYS_brk,        SYS_munmap,
        SYS_uname,        SYS_kill,           SYS_wait4,         SYS_exit_group, SYS_rt_sigreturn,
        SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_clock_gettime, SYS_futex,      SYS_getrandom,
        SYS_exit,         SYS_rseq,           SYS_gettid,        SYS_getppid};

    /* This one stands for an allocation; see allocator.c. */
    if (number == SYS_getsid)
        return error == ENOMEM;
    for (size_t i = 0; i < sizeof(never) / sizeof(never[0]); i++)
        if (never[i] == number)
            return false;
    return true;
}

static void at_call(struct tracer *tracer, struct tracee *tracee)
{
    struct __ptrace_syscall_info info = {0};

    ptrace(PTRACE_GET_SYSCALL_INFO, tracee->pid, sizeof(info), &info);
    /* The error is set on the way out, since a seccomp filter may have put its own there. */
    if (tracee->failing)
        ptrace(PTRACE_POKEUSER, tracee->pid, offsetof(struct user, regs.rax), -tracer->error);
    tracee->failing = false;
    if (info.op != PTRACE_SYSCALL_INFO_ENTRY)
        return;
    tracee->loaded = tracee->loaded || info.entry.nr == SYS_fcntl || info.entry.nr == SYS_prctl;
    if (!tracee->loaded || !can_fail(info.entry.nr, tracer->error))
        return;
    if (tracee->calls++ != tracer->call || strcmp(tracee->name, tracer->target) != 0)
        return;
    tracer->failed = (long)info.entry.nr;
    tracee->failing = true;
    ptrace(PTRACE_POKEUSER, tracee->pid, offsetof(struct user, regs.orig_rax), -1L);
}

static void at_exec(struct tracee *tracee)
{
    char link[64], program[4096] = "";

    snprintf(link, sizeof(link), "/proc/%d/exe", tracee->pid);
    const char *name =
        readlink(link, program, sizeof(program) - 1) > 0 ? strrchr(program, '/') : "";

    tracee->loaded = false;
    tracee->ours = strstr(name, "sbxrun");
    if (!tracee->ours && !strstr(name, "bwrap"))
        ptrace(PTRACE_DETACH, tracee->pid, NULL, NULL);
}

static void resume(const struct tracee *tracee, long signal)
{
    ptrace(tracee->ours ? PTRACE_SYSCALL : PTRACE_CONT, tracee->pid, NULL, signal);
}

static void at_fork(struct tracer *tracer, struct tracee *parent)
{
    unsigned long pid = 0;

    ptrace(PTRACE_GETEVENTMSG, parent->pid, NULL, &pid);
    struct tracee *child = find(tracer, (int)pid);

    snprintf(child->name, sizeof(child->name), "%.50s.%d", parent->name, ++parent->children);
    child->ours = parent->ours;
    child->loaded = true;
    if (child->waiting)
        resume(child, 0);
}

static void at_stop(struct tracer *tracer, struct tracee *tracee, int status)
{
    int event = status >> 16;
    bool is_call = WSTOPSIG(status) == (SIGTRAP | 0x80);

    /* A child can stop before its parent has said whose it is. */
    tracee->waiting = !tracee->name[0];
    if (tracee->waiting)
        return;
    if (is_call)
        at_call(tracer, tracee);
    else if (event == PTRACE_EVENT_EXEC)
        at_exec(tracee);
    else if (event >= PTRACE_EVENT_FORK && event <= PTRACE_EVENT_CLONE)
        at_fork(tracer, tracee);
    resume(tracee, is_call || event ? 0 : WSTOPSIG(status));
}

int main(int argc, char *argv[])
{
    static struct tracer tracer = {.failed = -1, .target = ""};
    int status, ending = 0, first = argc > 4 ? fork() : -1;

    if (first == 0) {
        raise(SIGSTOP);
        execv(argv[4], argv + 4);
        _exit(CANNOT_INJECT);
    }
    if (first < 0 || waitpid(first, &status, WUNTRACED) < 0)
        return CANNOT_INJECT;
    bool traced = ptrace(PTRACE_SEIZE, first, NULL,
                         PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK |
                             PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL) == 0;

    kill(first, traced ? SIGCONT : SIGKILL);
    tracer.tracees[0] = (struct tracee){.pid = first, .name = "0"};
    tracer.error = strtol(argv[1], NULL, 10);
    tracer.target = argv[2];
    tracer.call = strtol(argv[3], NULL, 10);
    for (int pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
        if (WIFSTOPPED(status))
            at_stop(&tracer, find(&tracer, pid), status);
        else if (pid == first)
            ending = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    fprintf(stderr, "\n%ld", tracer.failed);
    for (int i = 0; i < MOST; i++)
        if (tracer.tracees[i].calls)
            fprintf(stderr, " %s=%ld", tracer.tracees[i].name, tracer.tracees[i].calls);
    return traced ? ending : CANNOT_INJECT;
}

#else

int main(void)
{
    return CANNOT_INJECT;
}

#endif
