/*
 * Tells which job a process belongs to, in a sandbox that has many. The job's id is the soft
 * limit on file locks, which Linux ignores. It passes through fork, exec and setsid, the filter
 * keeps it from being changed, and the supervisor can read it in /proc.
 */
#pragma once

#include "base/base.h"

#include <sys/resource.h>

#define JOB_ID_LIMIT RLIMIT_LOCKS

/* Marks the children that this process makes from now on. */
bool job_id_set(uint64_t job);
/* 0 if the process is gone. */
uint64_t job_id_of(int pid);
/* Sends a signal, or 0, to each process of a job, zombies too. Returns whether there was any. */
bool job_id_signal(int proc, uint64_t job, int signal);
