/*
 * Tells which job a process belongs to, in a sandbox that has many. The job's id is the soft
 * limit on file locks, which Linux ignores. It passes through fork, exec and setsid, the filter
 * keeps it from being changed, and the supervisor can read it in /proc.
 */
#ifndef GUEST_MARK_H
#define GUEST_MARK_H

#include "sys/base.h"

#include <sys/resource.h>

#define MARK_LIMIT RLIMIT_LOCKS

/* Marks the children that this process makes from now on. */
bool mark_children(uint64_t job);
/* 0 if the process is gone. */
uint64_t mark_of(int pid);
/* Sends a signal, or 0, to each process of a job, zombies too. Returns whether there was any. */
bool mark_signal(int proc, uint64_t job, int signal);

#endif
