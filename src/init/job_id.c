#include "init/job_id.h"

#include "base/dir.h"

#include <signal.h>

bool job_id_set(uint64_t job)
{
    struct rlimit limit;

    if (getrlimit(JOB_ID_LIMIT, &limit) < 0)
        return false;
    limit.rlim_cur = (rlim_t)job;
    return setrlimit(JOB_ID_LIMIT, &limit) == 0;
}

uint64_t job_id_of(int pid)
{
    struct rlimit limit;

    return prlimit(pid, JOB_ID_LIMIT, NULL, &limit) == 0 ? limit.rlim_cur : 0;
}

bool job_id_signal(int proc, uint64_t job, int signal)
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
