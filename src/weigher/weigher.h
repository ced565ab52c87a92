/*
 * The weigher, for --disk. It adds up the files in the writable paths, which is slow and may hang,
 * so it is a process of its own.
 *
 * Between such walks it asks the file systems how full they are, which is cheap. The files can have
 * grown by no more than those have, so it walks again only when that could have passed the cap, and
 * now and then in case space that others freed has hidden the growth. Two walks must agree, since
 * one can count both a file that is then deleted and the next one.
 */
#pragma once

#include "policy/mounts.h"

struct weigher_task {
    const struct mounts *mounts;
    const char *temp_path;
    uint64_t cap;
    int proc; /* the sandbox's */
    int supervisor;
};

/* For process_fork, with a struct weigher_task. */
int weigher_main(void *context);
