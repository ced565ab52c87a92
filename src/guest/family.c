#include "guest/family.h"

#include "guest/mark.h"
#include "guest/spawn.h"
#include "sys/alloc.h"
#include "sys/clock.h"
#include "sys/dir.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define REAPED_AT_ONCE 128
#define EXEC_WITHIN_MS 500

struct member {
    uint64_t id;
    int pid, errors; /* of its first process */
    struct report report;
    bool changed, lost_process, doomed;
    struct member *next;
};

bool family_init(struct family *family, const struct setup *setup, struct error *err)
{
    *family = (struct family){.setup = setup, .proc = dir_open(AT_FDCWD, "/proc"), .oom_score = -1};
    if (family->proc < 0)
        return fail_errno(err, "cannot open the sandbox's /proc");
    /* It cannot be opened later, when our files in /proc are root's. */
    if (setup->memory_capped)
        family->oom_score = openat(family->proc, "self/oom_score_adj", O_RDWR | O_CLOEXEC);
    /* The command, though the same user, can then neither trace us nor open our descriptors. */
    return prctl(PR_SET_DUMPABLE, 0) == 0 || fail_errno(err, "cannot shield the sandbox's init");
}

/* Not for long, since another job may have stopped the process before its exec. */
static bool has_failed(const struct spawned *spawned)
{
    return fd_wait(spawned->errors, POLLIN, clock_after(clock_now(), EXEC_WITHIN_MS)) &&
           pipe_waiting(spawned->errors) > 0;
}

void family_start(struct family *family, uint64_t id, const struct launch *launch,
                  struct frame *stdio, struct channel *channel)
{
    const struct circumstances circumstances = {family->setup->shared, !family->jobs,
                                                family->oom_score};
    struct member *job = xcalloc(1, sizeof(*job));
    struct spawned spawned;
    struct error err;

    *job = (struct member){.id = id, .errors = -1, .next = family->jobs};
    family->jobs = job;
    family->has_started = true;
    if ((!family->setup->shared || mark_children(id) ||
         fail_errno(&err, "cannot mark the job; is ulimit -x unlimited?")) &&
        spawn(&circumstances, launch, stdio, &spawned, &err)) {
        job->pid = spawned.pid;
        job->errors = spawned.errors;
        if (!launch->confirm || !has_failed(&spawned))
            guest_send(channel,
                       &(struct guest_message){
                           .type = GUEST_STARTED, .job = id, .number = (unsigned)job->pid},
                       &spawned.shown);
        frame_close_fds(&spawned.shown);
    } else {
        job->report = (struct report){.ended_at = clock_now(),
                                      .wait_status = W_EXITCODE(EXIT_OWN_FAILURE, 0),
                                      .error = xstrdup(err.text),
                                      .empty = true};
        job->changed = true;
    }
}

static struct member *find(const struct family *family, uint64_t id)
{
    struct member *job = family->jobs;

    while (job && job->id != id)
        job = job->next;
    return job;
}

void family_signal(struct family *family, uint64_t id, int signal)
{
    struct member *job = find(family, id);

    if (id == ALL_JOBS || !family->setup->shared) {
        kill(-1, signal);
    } else if (job) {
        job->doomed = job->doomed || signal == SIGKILL;
        mark_signal(family->proc, id, signal);
    }
}

static uint64_t microseconds(struct timeval time)
{
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_usec;
}

static void account(struct member *job, int pid, int status, const struct rusage *usage)
{
    struct report *report = &job->report;

    job->changed = job->lost_process = true;
    report->cpu_us += microseconds(usage->ru_utime) + microseconds(usage->ru_stime);
    report->largest_rss = MAX(report->largest_rss, (uint64_t)usage->ru_maxrss * KIB);
    if (pid != job->pid || report->ended_at)
        return;
    struct error why;
    ssize_t len = read(job->errors, why.text, sizeof(why.text));

    report->ended_at = clock_now();
    report->wait_status = (unsigned)status & 0xffff;
    if (len > 0 && WIFEXITED(status))
        report->error = xstrndup(why.text, (size_t)len);
    fd_close(&job->errors);
}

/* 1 if a child was dealt with, 0 if none is ready, and -1 if there are no children at all. */
static int reap_one(struct family *family)
{
    siginfo_t info = {0};
    struct rusage usage;
    int status;

    /* Look first, since the mark goes with the zombie. */
    if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0)
        return errno == ECHILD ? -1 : 0;
    if (info.si_pid == 0)
        return 0;
    struct member *job = family->setup->shared ? find(family, mark_of(info.si_pid)) : family->jobs;

    if (wait4(info.si_pid, &status, WNOHANG | __WALL, &usage) <= 0)
        return 1;
    /* A child can make us its tracer. Its stops are no endings: let it go. */
    if (WIFSTOPPED(status))
        ptrace(PTRACE_DETACH, info.si_pid, NULL,
               (long)(WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status)));
    else if (job)
        account(job, info.si_pid, status, &usage);
    return 1;
}

bool family_reap(struct family *family)
{
    int state = 1;

    for (int i = 0; i < REAPED_AT_ONCE && state > 0; i++)
        state = reap_one(family);
    /* A job's last process is always our child, so only a reaping can leave a job empty. */
    for (struct member *job = family->jobs; job; job = job->next) {
        bool none = state < 0;

        if (!none && family->setup->shared && job->lost_process &&
            (job->report.ended_at || job->doomed))
            none = !mark_signal(family->proc, job->id, job->doomed ? SIGKILL : 0);
        if (none && job->report.ended_at)
            job->report.empty = job->changed = true;
        job->lost_process = false;
    }
    return state > 0;
}

void family_report(struct family *family, struct channel *channel)
{
    for (struct member **link = &family->jobs, *job; channel->backlog == 0 && (job = *link);) {
        if (job->changed)
            guest_send(channel,
                       &(struct guest_message){
                           .type = GUEST_REPORT, .job = job->id, .report = job->report},
                       NULL);
        job->changed = false;
        if (job->report.empty) {
            *link = job->next;
            free(job->report.error);
            free(job);
        } else {
            link = &job->next;
        }
    }
}

bool family_is_finished(const struct family *family)
{
    return !family->setup->shared && family->has_started && !family->jobs;
}
