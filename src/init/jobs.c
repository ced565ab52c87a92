#include "init/jobs.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/dir.h"
#include "init/job_id.h"
#include "init/spawn.h"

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

struct init_job {
    uint64_t id;
    int pid, errors; /* of its first process */
    struct reaped reaped;
    bool changed, lost_process, killed;
    struct init_job *next;
};

bool jobs_init(struct jobs *jobs, const struct setup *setup, struct error *err)
{
    *jobs = (struct jobs){.setup = setup, .proc = dir_open(AT_FDCWD, "/proc"), .oom_score = -1};
    if (jobs->proc < 0)
        return fail_errno(err, "cannot open the sandbox's /proc");
    /* It cannot be opened later, when our files in /proc are root's. */
    if (setup->memory_capped)
        jobs->oom_score = openat(jobs->proc, "self/oom_score_adj", O_RDWR | O_CLOEXEC);
    /* The command, though the same user, can then neither trace us nor open our descriptors. */
    return prctl(PR_SET_DUMPABLE, 0) == 0 || fail_errno(err, "cannot shield the sandbox's init");
}

/* Not for long, since another job may have stopped the process before its exec. */
static bool has_failed(const struct spawned *spawned)
{
    return fd_wait(spawned->errors, POLLIN, clock_after(clock_now(), EXEC_WITHIN_MS)) &&
           pipe_waiting(spawned->errors) > 0;
}

void jobs_start(struct jobs *jobs, uint64_t id, const struct command *command,
                struct fd_list *stdio, struct channel *channel)
{
    const struct spawn_options options = {jobs->setup->shared, !jobs->first, jobs->oom_score};
    struct init_job *job = xcalloc(1, sizeof(*job));
    struct spawned spawned;
    struct error err;

    *job = (struct init_job){.id = id, .errors = -1, .next = jobs->first};
    jobs->first = job;
    jobs->has_started = true;
    if ((!jobs->setup->shared || job_id_set(id) ||
         fail_errno(&err, "cannot mark the job; is ulimit -x unlimited?")) &&
        spawn(&options, command, stdio, &spawned, &err)) {
        job->pid = spawned.pid;
        job->errors = spawned.errors;
        if (!command->confirm || !has_failed(&spawned))
            init_send(channel,
                      &(struct init_message){
                          .type = INIT_STARTED, .job = id, .number = (unsigned)job->pid},
                      &spawned.shown);
        fd_list_close(&spawned.shown);
    } else {
        job->reaped = (struct reaped){.ended_at = clock_now(),
                                      .wait_status = W_EXITCODE(EXIT_OWN_FAILURE, 0),
                                      .error = xstrdup(err.text),
                                      .all = true};
        job->changed = true;
    }
}

static struct init_job *find(const struct jobs *jobs, uint64_t id)
{
    struct init_job *job = jobs->first;

    while (job && job->id != id)
        job = job->next;
    return job;
}

void jobs_signal(struct jobs *jobs, uint64_t id, int signal)
{
    struct init_job *job = find(jobs, id);

    if (id == ALL_JOBS || !jobs->setup->shared) {
        kill(-1, signal);
    } else if (job) {
        job->killed = job->killed || signal == SIGKILL;
        job_id_signal(jobs->proc, id, signal);
    }
}

static uint64_t microseconds(struct timeval time)
{
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_usec;
}

static void account(struct init_job *job, int pid, int status, const struct rusage *usage)
{
    struct reaped *reaped = &job->reaped;

    job->changed = job->lost_process = true;
    reaped->cpu_us += microseconds(usage->ru_utime) + microseconds(usage->ru_stime);
    reaped->largest_rss = MAX(reaped->largest_rss, (uint64_t)usage->ru_maxrss * KIB);
    if (pid != job->pid || reaped->ended_at)
        return;
    struct error why;
    ssize_t len = read(job->errors, why.text, sizeof(why.text));

    reaped->ended_at = clock_now();
    reaped->wait_status = (unsigned)status & 0xffff;
    if (len > 0 && WIFEXITED(status))
        reaped->error = xstrndup(why.text, (size_t)len);
    fd_close(&job->errors);
}

/* 1 if a child was dealt with, 0 if none is ready, and -1 if there are no children at all. */
static int reap_one(struct jobs *jobs)
{
    siginfo_t info = {0};
    struct rusage usage;
    int status;

    /* Look first, since the mark goes with the zombie. */
    if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0)
        return errno == ECHILD ? -1 : 0;
    if (info.si_pid == 0)
        return 0;
    struct init_job *job = jobs->setup->shared ? find(jobs, job_id_of(info.si_pid)) : jobs->first;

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

bool jobs_reap(struct jobs *jobs)
{
    int state = 1;

    for (int i = 0; i < REAPED_AT_ONCE && state > 0; i++)
        state = reap_one(jobs);
    /* A job's last process is always our child, so only a reaping can leave a job empty. */
    for (struct init_job *job = jobs->first; job; job = job->next) {
        bool none = state < 0;

        if (!none && jobs->setup->shared && job->lost_process &&
            (job->reaped.ended_at || job->killed))
            none = !job_id_signal(jobs->proc, job->id, job->killed ? SIGKILL : 0);
        if (none && job->reaped.ended_at)
            job->reaped.all = job->changed = true;
        job->lost_process = false;
    }
    return state > 0;
}

void jobs_report(struct jobs *jobs, struct channel *channel)
{
    for (struct init_job **link = &jobs->first, *job; channel->backlog == 0 && (job = *link);) {
        if (job->changed)
            init_send(
                channel,
                &(struct init_message){.type = INIT_REAPED, .job = job->id, .reaped = job->reaped},
                NULL);
        job->changed = false;
        if (job->reaped.all) {
            *link = job->next;
            free(job->reaped.error);
            free(job);
        } else {
            link = &job->next;
        }
    }
}

bool jobs_is_finished(const struct jobs *jobs)
{
    return !jobs->setup->shared && jobs->has_started && !jobs->first;
}
