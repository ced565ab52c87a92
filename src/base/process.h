/* Starting, reaping and signalling processes, and this one's capabilities. */
#pragma once

#include "base/error.h"

/* A child's main function, which execs or returns an exit status. */
typedef int process_main(void *context);

/*
 * As fork, but far quicker: the child shares our memory, and we wait until it has exec'd or
 * ended. It must not allocate, and what it changes in memory it changes for us.
 */
int process_vfork(process_main *run, void *context);
int process_fork(process_main *run, void *context);

#define PROCESS_LIMIT_CURE                                                                         \
    "the limit on processes is used up; raise ulimit -u, a unit's LimitNPROC= or TasksMax=, or a " \
    "container's --pids-limit"
/* Says why a process or thread could not be started, by errno. Returns false. */
bool process_fail(struct error *err, const char *what);

/* Reaps a child, or with a negative id a group of them. False if one outlasts the deadline. */
bool process_reap_all(int id, uint64_t deadline);
/* Kills a child and reaps it, unless that takes too long. Allocates nothing. */
void process_end(int pid, uint64_t within_ms);
int process_open(int pid);
/* `process` is from process_open, or a process's directory in /proc. */
bool process_signal(int process, int number);

/* Puts the permitted capabilities in effect, or out of it, to see the files as the command will. */
bool capabilities_use(bool use);
/* Gives up all of them for good, those that root would regain by exec too. */
bool capabilities_drop(void);
