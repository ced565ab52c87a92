#include "guest/mark.h"

#include "sys/dir.h"

#include <signal.h>

bool mark_children(uint64_t job)
{
    struct rlimit limit;

    if (getrlimit(MARK_LIMIT, &limit) < 0)
        return false;
    limit.rlim_cur = (rlim_t)job;
    return setrlimit(MARK_LIMIT, &limit) == 0;
}

uint64_t mark_of(int pid)
{
    struct rlimit limit;

    return prlimit(pid, MARK_LIMIT, NULL, &limit) == 0 ? limit.rlim_cur : 0;
}

bool mark_signal(int proc, uint64_t job, int signal)
{
    struct dir_reader reader;
    bool any = false;

    dir_start_at_pids(&reader, proc);
    for (int pid; (pid = dir_next_number(&reader)) > 0;) {
        if (pid != 1 && mark_of(pid) == job) {
            kill(pid, signal);
            any = true;
        }
    }
    return any;
}
