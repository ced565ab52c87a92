#include "init/jobs.h"

#include "base/alloc.h"
#include "base/dir.h"
#include "init/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define REAPED_AT_ONCE 128
#define EXEC_WITHIN_MS 500

struct init_job {
    uint64_t id;
    struct spawned first; /* its first process */
    struct reaped reaped;
    bool changed;      /* since the last report */
    bool lost_process; /* in this round of reaping */
    bool killed;
    LIST_ENTRY(init_job) link;
};

enum reap_result { REAPED_ONE, NONE_READY, NO_CHILDREN };

bool jobs_init(struct jobs *jobs, const struct setup *setup, struct channel *supervisor,
               struct error *err)
{
    *jobs = (struct jobs){.setup = setup, .supervisor = supervisor, .oom_score = -1};
    jobs->proc = dir_open(AT_FDCWD, "/proc");
    if (jobs->proc < 0)
        return fail_errno(err, "cannot open the sandbox's /proc");
    /* Open this now: the next step gives the init's files in /proc to root. */
    if (setup->memory_capped)
        jobs->oom_score = openat(jobs->proc, "self/oom_score_adj", O_RDWR | O_CLOEXEC);
    /* The command, though the same user, can then neither trace us nor open our descriptors. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        return fail_errno(err, "cannot shield the sandbox's init");
    return true;
}

/* The children that the init makes from now on belong to this job. */
static bool job_id_set(uint64_t job)
{
    struct rlimit limit;

    if (getrlimit(JOB_ID_LIMIT, &limit) < 0)
        return false;
    limit.rlim_cur = (rlim_t)job;
    return setrlimit(JOB_ID_LIMIT, &limit) == 0;
}

/* 0 if the process is gone. */
static uint64_t job_id_of(int pid)
{
    struct rlimit limit;

    return prlimit(pid, JOB_ID_LIMIT, NULL, &limit) == 0 ? limit.rlim_cur : 0;
}

/* Sends a signal, or 0, to each process of a job, zombies too. Returns whether there was any. */
static bool job_id_signal(int proc, uint64_t job, int signal)
{
    struct dir_reader reader;
    bool any = false;

    dir_start_at_pids(&reader, proc);
    for (int pid; (pid = dir_next_number(&reader)) > 0;) {
        if (pid != 1 && job_id_of(pid) == job) {
            kill(pid, signal);
            any = true;
        }
    }
    return any;
}

/* The wait is short, since another job may have stopped the process before its exec. */
static bool exec_has_failed(const struct init_job *job)
{
    return fd_wait(job->first.errors, POLLIN, clock_after(clock_now(), EXEC_WITHIN_MS)) &&
           pipe_waiting(job->first.errors) > 0;
}

static bool start(const struct jobs *jobs, struct init_job *job, const struct command *command,
                  struct fd_list *stdio, struct error *err)
{
    const struct spawn_options options = {
        .setup = jobs->setup, .alone = LIST_EMPTY(&jobs->list), .oom_score = jobs->oom_score};
    struct init_message started = {.type = INIT_STARTED, .job = job->id};
    AUTO_FD_LIST struct fd_list terminal = {0};

    if (jobs->setup->named && !job_id_set(job->id))
        return fail_errno(err, "cannot mark the job; is ulimit -x unlimited?");
    if (!spawn(&options, command, stdio, &terminal, &job->first, err))
        return false;
    started.number = (unsigned)job->first.pid;
    if (!command->confirm || !exec_has_failed(job))
        init_send(jobs->supervisor, &started, &terminal);
    return true;
}

void jobs_start(struct jobs *jobs, uint64_t id, const struct command *command,
                struct fd_list *stdio)
{
    struct init_job *job = xcalloc(1, sizeof(*job));
    struct error err;

    *job = (struct init_job){.id = id, .first.errors = -1};
    if (!start(jobs, job, command, stdio, &err)) {
        job->reaped = (struct reaped){.ended_at = clock_now(),
                                      .wait_status = EXIT_OWN_FAILURE << 8,
                                      .error = xstrdup(err.text),
                                      .all = true};
        job->changed = true;
    }
    LIST_INSERT_HEAD(&jobs->list, job, link);
    jobs->has_started = true;
}

static struct init_job *find(const struct jobs *jobs, uint64_t id)
{
    struct init_job *job = LIST_FIRST(&jobs->list);

    while (job && job->id != id)
        job = LIST_NEXT(job, link);
    return job;
}

void jobs_signal(struct jobs *jobs, uint64_t id, int signal)
{
    struct init_job *job = find(jobs, id);

    if (id == ALL_JOBS || !jobs->setup->named) {
        kill(-1, signal);
    } else if (job) {
        job->killed |= signal == SIGKILL;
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
    if (pid != job->first.pid || reaped->ended_at)
        return;
    struct error why;
    ssize_t len = read(job->first.errors, why.text, sizeof(why.text));

    reaped->ended_at = clock_now();
    reaped->wait_status = (unsigned)status & 0xffff;
    if (len > 0 && WIFEXITED(status))
        reaped->error = xstrndup(why.text, (size_t)len);
    fd_close(&job->first.errors);
}

static enum reap_result reap_one(struct jobs *jobs)
{
    siginfo_t info = {0};
    struct rusage usage;
    int status;

    /* Peek without reaping, since the job id can be read only while the zombie exists. */
    if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0) {
        if (errno == ECHILD)
            return NO_CHILDREN;
        /* No ending could be reported, so end the sandbox. */
        _exit(EXIT_OWN_FAILURE);
    }
    if (info.si_pid == 0)
        return NONE_READY;
    struct init_job *job =
        jobs->setup->named ? find(jobs, job_id_of(info.si_pid)) : LIST_FIRST(&jobs->list);

    if (wait4(info.si_pid, &status, WNOHANG | __WALL, &usage) <= 0)
        return REAPED_ONE;
    /* A child can make the init its tracer, and then its stops arrive here. Detach from it. */
    if (WIFSTOPPED(status))
        ptrace(PTRACE_DETACH, info.si_pid, NULL,
               (long)(WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status)));
    else if (job)
        account(job, info.si_pid, status, &usage);
    return REAPED_ONE;
}

/* A job's last process is always the init's child, so only a reaping can leave a job empty. */
static bool has_emptied(const struct jobs *jobs, const struct init_job *job)
{
    if (!jobs->setup->named || !job->lost_process)
        return false;
    /* Repeat the KILL, since a process may have forked while the last one was being sent. */
    if (job->killed)
        return !job_id_signal(jobs->proc, job->id, SIGKILL);
    return job->reaped.ended_at && !job_id_signal(jobs->proc, job->id, 0);
}

bool jobs_reap(struct jobs *jobs)
{
    enum reap_result last = REAPED_ONE;

    for (int i = 0; i < REAPED_AT_ONCE && last == REAPED_ONE; i++)
        last = reap_one(jobs);
    for (struct init_job *job = LIST_FIRST(&jobs->list); job; job = LIST_NEXT(job, link)) {
        if ((last == NO_CHILDREN || has_emptied(jobs, job)) && job->reaped.ended_at)
            job->reaped.all = job->changed = true;
        job->lost_process = false;
    }
    return last == REAPED_ONE;
}

void jobs_report(struct jobs *jobs)
{
    struct init_job *next = LIST_FIRST(&jobs->list);

    for (struct init_job *job; jobs->supervisor->backlog == 0 && (job = next);) {
        struct init_message report = {.type = INIT_REAPED, .job = job->id, .reaped = job->reaped};

        next = LIST_NEXT(job, link);
        if (job->changed)
            init_send(jobs->supervisor, &report, NULL);
        job->changed = false;
        if (job->reaped.all) {
            LIST_REMOVE(job, link);
            free(job->reaped.error);
            free(job);
        }
    }
}

bool jobs_is_finished(const struct jobs *jobs)
{
    return !jobs->setup->named && jobs->has_started && LIST_EMPTY(&jobs->list);
}
