/* The bwrap process: finding it, starting it with the init, and making sure that it is gone. */
#pragma once

#include "base/buf.h"
#include "policy/caller.h"
#include "supervisor/launch/self_exe.h"
#include "supervisor/limits/cgroup.h"

struct bwrap {
    int pid;        /* also the process group of bwrap and the init; 0 if there is none */
    int complaints; /* the stderr of both */
};

/* Adds its path to `command`. One in a writable path may be planted, and is passed over. */
bool bwrap_find(const struct caller *caller, const struct strings *writable,
                struct strings *command, struct error *err);
/* Appends the init's program and arguments to bwrap's. */
void bwrap_add_init(struct strings *command, const char *program, int socket);
bool bwrap_start(struct bwrap *bwrap, const struct strings *command,
                 const struct self_exe *self_exe, const struct cgroups *cgroups, int socket,
                 struct error *err);
/* The signal that has ended bwrap, or 0. */
int bwrap_killed_by(const struct bwrap *bwrap);
/* Kills the sandbox, and waits until every process in it is gone. Allocates nothing. */
bool bwrap_end(struct bwrap *bwrap);
/* What bwrap and the init have printed. */
void bwrap_complaints(const struct bwrap *bwrap, char *text, size_t size);
