/* Starting a child that is about to exec. */
#ifndef SYS_CHILD_H
#define SYS_CHILD_H

/* It execs, or returns an exit status. */
typedef int child_main(void *context);

/*
 * As fork, but far quicker: the child borrows our memory, and we wait until it has exec'd or
 * ended. It must not allocate, and what it changes in memory it changes for us.
 */
int child_borrow(child_main *run, void *context);
int child_fork(child_main *run, void *context);

#endif
