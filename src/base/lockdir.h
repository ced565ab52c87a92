/*
 * A directory that lives as long as one process. The process holds a lock on it; if it is killed,
 * the kernel drops the lock, and a later process knows that the directory is free to remove.
 */
#pragma once

#include "base/dir.h"

struct lockdir {
    int fd; /* the directory, locked; -1 if there is none */
    char name[RANDOM_NAME_SIZE];
};

typedef bool lockdir_remover(int parent, const char *name);

/* Makes a directory with a fresh name. On failure errno says why. */
bool lockdir_create(struct lockdir *lockdir, int parent);
bool lockdir_remove(struct lockdir *lockdir, int parent, lockdir_remover *remove);
/* Removes this user's lock directories whose owners have died. */
void lockdir_sweep(int parent, lockdir_remover *remove);
