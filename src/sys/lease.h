/*
 * A directory that lives as long as one process. The process holds a lock on it; if it is killed,
 * the kernel drops the lock, and a later process knows that the directory is free to remove.
 */
#ifndef SYS_LEASE_H
#define SYS_LEASE_H

#include "sys/base.h"
#include "sys/random.h"

struct lease {
    int fd; /* the directory, locked; -1 if there is none */
    char name[RANDOM_NAME_SIZE];
};

typedef bool lease_remover(int parent, const char *name);

/* Makes a directory with a fresh name. On failure errno says why. */
bool lease_take(struct lease *lease, int parent);
bool lease_release(struct lease *lease, int parent, lease_remover *remove);
/* Removes this user's leased directories whose holders are dead. */
void lease_sweep(int parent, lease_remover *remove);

#endif
